// Package orderspb holds the code that is generated from orders.proto.
//
// To generate it again, install protoc (Debian's protobuf-compiler) and run go generate.
// The plugins are tools of this module.
package orderspb

//go:generate sh -c "protoc --plugin=\"$(go tool -n protoc-gen-go)\" --plugin=\"$(go tool -n protoc-gen-go-grpc)\" --go_out=paths=source_relative:. --go-grpc_out=paths=source_relative:. orders.proto"
