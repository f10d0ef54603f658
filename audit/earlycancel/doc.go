// Package earlycancel reports a context that is canceled before its stream has
// been read.
//
// A response body or sql.Rows works only for as long as its context lasts.
// Short results are often buffered already, so the mistake shows only with long
// ones.
//
// Wrong:
//
//	ctx, stop := context.WithTimeout(ctx, time.Minute)
//	defer stop()
//	return db.QueryContext(ctx, query)
//
// Right:
//
//	ctx, stop := context.WithTimeout(ctx, time.Minute)
//	rows, err := db.QueryContext(ctx, query)
//	return rows, stop, err
//
// Not reported: a stream that is consumed first, a cancel function that is
// returned or tied to Close, metadata, and values that outlive their context,
// such as a prepared statement.
package earlycancel
