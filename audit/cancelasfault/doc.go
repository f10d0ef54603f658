// Package cancelasfault reports a caller's own cancel that is taken for a
// failure of the other side.
//
// Once the caller has canceled, every call with its context fails. Code that
// holds such a failure against the callee marks a healthy server as down, or
// tries each server in vain and reports an outage.
//
// Wrong:
//
//	for _, replica := range replicas {
//		if row, err := replica.Get(ctx, key); err == nil {
//			return row, nil
//		}
//	}
//	return nil, ErrNoReplica
//
// Right:
//
//	if err := ctx.Err(); err != nil {
//		return nil, err
//	}
//	return nil, ErrNoReplica
//
// Not reported: code that looks at the context or tests for its errors first,
// an error that wraps or joins the causes, and a time limit that the function
// itself sets to test the other side.
package cancelasfault
