package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay/examples/orders/orderspb"
)

// These errors are the fault of the order, so it is no use to try again.
var (
	errInvalid = errors.New("invalid order")
	errIDTaken = errors.New("a different order has that id")
)

// The database could not store an order beyond these limits, whatever the settings say.
const (
	longestName     = 100
	largestQuantity = 1<<31 - 1
)

// validate returns an error that matches errInvalid if the order may not be stored.
func validate(order *orderspb.Order, maxQuantity int64) error {
	maxQuantity = min(maxQuantity, largestQuantity)
	switch {
	case !isName(order.GetId()):
		return fmt.Errorf("%w: the id must be 1 to %d bytes, with no NUL", errInvalid, longestName)
	case !isName(order.GetItem()):
		return fmt.Errorf("%w: the item must be 1 to %d bytes, with no NUL", errInvalid, longestName)
	case order.GetQuantity() < 1 || order.GetQuantity() > maxQuantity:
		return fmt.Errorf("%w: the quantity must be from 1 to %d", errInvalid, maxQuantity)
	}
	return nil
}

func isName(s string) bool {
	return s != "" && len(s) <= longestName && !strings.ContainsRune(s, 0)
}
