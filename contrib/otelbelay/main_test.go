package otelbelay_test

import (
	"testing"

	"github.com/belay/belay/contrib/internal/installtest"
	"github.com/belay/belay/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

func TestAnotherModuleCanUseThisOne(t *testing.T) { installtest.Run(t, "otelbelay", "true\n") }
