package lib

import (
	"context"
	"database/sql"
)

type Cursor struct{ db *sql.DB }

func (c *Cursor) Close(ctx context.Context) error { return c.db.PingContext(ctx) }

type Lock struct {
	port interface{ Free(context.Context) error }
}

func (l Lock) Unlock(ctx context.Context) error { return l.port.Free(ctx) }
