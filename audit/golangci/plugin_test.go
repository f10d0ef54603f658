package golangci

import (
	"slices"
	"strconv"
	"testing"

	"github.com/golangci/plugin-module-register/register"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/analysis"

	"github.com/belay/belay/audit"
	"github.com/belay/belay/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

type yaml = map[string]any

// build returns the names of the analyzers that golangci-lint would get.
func build(t *testing.T, settings yaml) ([]string, error) {
	create, err := register.GetPlugin("belay")
	require.NoError(t, err)
	plugin, err := create(settings)
	if err != nil {
		return nil, err
	}
	list, err := plugin.BuildAnalyzers()
	return names(list), err
}

func names(list []*analysis.Analyzer) (names []string) {
	for _, a := range list {
		names = append(names, a.Name)
	}
	return names
}

func TestSettingsChooseTheRules(t *testing.T) {
	for _, tc := range []struct {
		settings yaml
		want     []string
	}{
		{nil, names(audit.Default())},
		{yaml{"all": true}, names(audit.All())},
		{yaml{"rules": []any{"unstopped"}}, []string{"badignore", "unstopped"}},
		{yaml{"skip": []any{"unstopped"}}, slices.DeleteFunc(names(audit.Default()), func(name string) bool { return name == "unstopped" })},
	} {
		got, err := build(t, tc.settings)
		require.NoError(t, err)
		assert.Equal(t, tc.want, got, "%v", tc.settings)
		i := slices.Index(names(audit.All()), "deadcleanup")
		unsure := tc.settings["all"] != nil
		if tc.settings["rules"] == nil {
			assert.Equal(t, strconv.FormatBool(unsure), audit.All()[i].Flags.Lookup("unsure").Value.String(), "%v", tc.settings)
		}
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for cause, settings := range map[string]yaml{
		`no rule "nope"`: {"skip": []any{"nope"}},
		"set only one":   {"all": true, "rules": []any{"badignore"}},
		"color":          {"color": true},
	} {
		_, err := build(t, settings)
		assert.ErrorContains(t, err, cause)
	}
}
