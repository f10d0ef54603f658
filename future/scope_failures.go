package future

import (
	"errors"
	"fmt"
	"slices"
)

const maxFailures = 100

// failures is a bounded list of errors.
type failures struct {
	kept    []error
	dropped int
}

func (f *failures) add(err error) {
	if len(f.kept) < maxFailures {
		f.kept = append(f.kept, err)
	} else {
		f.dropped++
	}
}

// err returns nil, the only failure as it is, or all of them joined.
func (f *failures) err() error {
	errs := f.kept
	if f.dropped > 0 {
		errs = append(slices.Clip(errs), fmt.Errorf("future: and %d more failures", f.dropped))
	}
	return join(errs...)
}

// join is errors.Join, except that it does not wrap a lone error.
func join(errs ...error) error {
	var only error
	for _, err := range errs {
		if err == nil {
			continue
		}
		if only != nil {
			return errors.Join(errs...)
		}
		only = err
	}
	return only
}
