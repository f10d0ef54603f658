// Package grpcbelay connects gRPC to Belay.
//
// [Server] makes a component of a gRPC server, for package service. [DialOptions]
// make a client's canceled calls match their context's error and cause.
// [ServerOptions] put handlers under a context of your choice, so that
// testutil.Explore can cancel at the await points inside them.
//
// The package is a module of its own, so that Belay does not depend on gRPC. Use it
// with the version of Belay from the same commit.
package grpcbelay
