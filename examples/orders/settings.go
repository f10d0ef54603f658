package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/service"
	"github.com/belay/belay/stream"
)

// settings are what an operator may change while the service runs.
type settings struct {
	MaxQuantity int64 `json:"max_quantity"` // larger orders are rejected
	Paused      bool  `json:"paused"`       // submitted orders stay in the queue
}

func readSettings(path string) (settings, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return settings{}, err
	}
	var s settings
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&s); err != nil {
		return settings{}, fmt.Errorf("%s: %w", path, err)
	}
	if s.MaxQuantity < 1 {
		return settings{}, fmt.Errorf("%s: max_quantity must be at least 1", path)
	}
	return s, nil
}

// settingsComponent keeps current up to date with a file. While the file is invalid, the
// service logs the error and restarts the component, and the last good settings apply.
func settingsComponent(path string, current *stream.Watch[settings]) service.Component {
	return service.Component{
		Name:    "settings",
		Restart: &future.Backoff{First: time.Second, Max: 5 * time.Second},
		Run: func(ctx context.Context, ready func()) error {
			ready()
			for {
				s, err := readSettings(path)
				if err != nil {
					return err
				}
				if s != current.Load() {
					current.Store(s)
					slog.Info("settings changed", "max_quantity", s.MaxQuantity, "paused", s.Paused)
				}
				if err := cancel.Sleep(ctx, time.Second); err != nil {
					return err
				}
			}
		},
	}
}
