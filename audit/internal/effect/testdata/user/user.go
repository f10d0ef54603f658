package user

import (
	"context"

	"github.com/belay/belay/audit/internal/effect/testdata/lib"
)

func AcrossPackages(ctx context.Context) error { return lib.Selects(ctx, nil) } // want AcrossPackages:"^Fails Watches$"

// The two implementations agree about Save, and not about Drop.
type Store interface {
	Save(context.Context) error // want Save:"^Fails Watches$"
	Drop(context.Context) error // want Drop:"^$"
}

type Lax struct{}

func (Lax) Save(ctx context.Context) error { return lib.Guarded(ctx) } // want Save:"^Fails Watches$"
func (Lax) Drop(context.Context) error     { return nil }              // want Drop:"^Ignores$"

func Drops(ctx context.Context, s Store) error { return s.Drop(ctx) }

// With no implementation in sight, the signature decides.
type Remote interface{ Call(context.Context) error }

func Calls(ctx context.Context, r Remote) error { return r.Call(ctx) } // want Calls:"^Fails Watches Relays$"
