package testutil

import "fmt"

// formatValue formats v for a failure message. Text is quoted, and shortened if
// it is long.
func formatValue(v any) string {
	switch v.(type) {
	case string, []byte, []string:
		return fmt.Sprintf("%.200q", v)
	}
	return fmt.Sprintf("%+v", v)
}

// formatMismatch returns "is got, want want". It uses Go syntax for values that
// would otherwise look the same, such as a nil slice and an empty one, or long
// texts that differ only near the end.
func formatMismatch(got, want any) string {
	if formatValue(got) == formatValue(want) {
		return fmt.Sprintf("is %#v, want %#v", got, want)
	}
	return fmt.Sprintf("is %s, want %s", formatValue(got), formatValue(want))
}
