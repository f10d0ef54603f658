package auditor

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
)

func writeText(w io.Writer, found []finding) error {
	b := bufio.NewWriter(w)
	for _, f := range found {
		fmt.Fprintf(b, "%s:%d:%d: %s (%s)\n", f.File, f.Line, f.Column, f.Message, f.Rule)
	}
	return b.Flush()
}

func writeJSON(w io.Writer, found []finding) error {
	return encode(w, append([]finding{}, found...)) // none is [], not null
}

func encode(w io.Writer, v any) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	return enc.Encode(v)
}
