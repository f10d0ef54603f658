// Package loststop reports a cancel function of cancel.Merge or cancel.Shield that
// is not always called.
//
// Until it is called, the new context stays registered with its parents, so a
// long-lived parent gathers one for every call.
//
// Wrong:
//
//	ctx, _ = cancel.Merge(ctx, shutdown)
//	return work(ctx)
//
// Right:
//
//	ctx, stop := cancel.Merge(ctx, shutdown)
//	defer stop()
//	return work(ctx)
//
// Not reported: a cancel function that is returned, handed to other code, or kept
// in a field that is used. The check lostcancel of go vet covers package context.
package loststop
