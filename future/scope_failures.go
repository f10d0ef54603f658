package future

import (
	"errors"
	"fmt"
	"slices"
)

const maxFailures = 100

// failures holds the first maxFailures errors that are added, and counts the rest.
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

// err returns nil if there are no failures, the failure itself if there is one,
// and all of them joined otherwise.
func (f *failures) err() error {
	errs := f.kept
	if f.dropped > 0 {
		errs = append(slices.Clip(errs), fmt.Errorf("future: and %d more failures", f.dropped))
	}
	return join(errs...)
}

// join is like errors.Join, but returns a single error without wrapping it.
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
