package lib

import (
	"context"
)

type Client struct{ Call func(context.Context) error }

func (c *Client) Ping() error { return c.PingContext(context.Background()) }

func (c *Client) PingContext(ctx context.Context) error { return c.Call(ctx) }
