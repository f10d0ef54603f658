package inspect_test

import (
	"testing"

	"github.com/belay/belay/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }
