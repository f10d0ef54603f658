// Package golangci registers Belay's analyzers with golangci-lint, as the module
// plugin "belay". Its settings all, rules and skip are the flags of
// "belay audit" that have those names.
package golangci

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/golangci/plugin-module-register/register" //nolint:depguard // this module exists to hold that dependency
	"golang.org/x/tools/go/analysis"

	"github.com/belay/belay/audit"
)

func init() {
	register.Plugin("belay", func(raw any) (register.LinterPlugin, error) {
		return register.DecodeSettings[settings](raw)
	})
}

type settings struct {
	All   bool     `json:"all"`
	Rules []string `json:"rules"`
	Skip  []string `json:"skip"`
}

func (settings) GetLoadMode() string { return register.LoadModeTypesInfo }

func (s settings) BuildAnalyzers() ([]*analysis.Analyzer, error) {
	list := audit.All()
	for _, name := range slices.Concat(s.Rules, s.Skip) {
		if !slices.ContainsFunc(list, func(a *analysis.Analyzer) bool { return a.Name == name }) {
			return nil, fmt.Errorf(`belay: there is no rule %q; "belay explain" lists them`, name)
		}
	}
	switch {
	case s.All && len(s.Rules) > 0:
		return nil, errors.New("belay: all and rules each choose the rules: set only one")
	case len(s.Rules) > 0:
		list = slices.DeleteFunc(list, func(a *analysis.Analyzer) bool {
			return !slices.Contains(s.Rules, a.Name) && a.Name != "badignore" // it runs with any other rule
		})
	case !s.All:
		list = audit.Default()
	}
	for _, a := range list {
		if unsure := a.Flags.Lookup("unsure"); unsure != nil {
			if err := unsure.Value.Set(strconv.FormatBool(s.All || len(s.Rules) > 0)); err != nil {
				return nil, err
			}
		}
	}
	return slices.DeleteFunc(list, func(a *analysis.Analyzer) bool { return slices.Contains(s.Skip, a.Name) }), nil
}
