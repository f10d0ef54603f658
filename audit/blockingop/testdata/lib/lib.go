package lib

import (
	"time"
)

func Backoff(try int) { time.Sleep(time.Duration(try) * time.Second) }
