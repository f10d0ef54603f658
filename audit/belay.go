package audit

import (
	"github.com/belay/belay/audit/heldslot"
	"github.com/belay/belay/audit/iseof"
	"github.com/belay/belay/audit/loststop"
	"github.com/belay/belay/audit/nocheckpoint"
	"github.com/belay/belay/audit/nodiscard"
	"github.com/belay/belay/audit/strayyield"
	"github.com/belay/belay/audit/unboundedbody"
	"github.com/belay/belay/audit/unboundedfanout"
	"github.com/belay/belay/audit/unclosed"
	"github.com/belay/belay/audit/unstopped"
)

// misuse holds the rules for mistakes in the use of Belay itself.
var misuse = []rule{
	{iseof.Analyzer, on},
	{loststop.Analyzer, on},
	{nodiscard.Analyzer, on},
	{strayyield.Analyzer, on},
	{unclosed.Analyzer, on},
	{unstopped.Analyzer, on},
}

// starvation holds the rules for work that starves other work.
var starvation = []rule{
	{heldslot.Analyzer, on},
	{nocheckpoint.Analyzer, off},
	{unboundedbody.Analyzer, off},
	{unboundedfanout.Analyzer, off},
}
