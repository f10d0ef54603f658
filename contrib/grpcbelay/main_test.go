package grpcbelay_test

import (
	"testing"

	_ "github.com/stretchr/testify/require"
	_ "google.golang.org/grpc/interop/grpc_testing"

	"github.com/belay/belay/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }
