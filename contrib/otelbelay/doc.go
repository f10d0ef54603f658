// Package otelbelay reports Belay's tasks and pools to OpenTelemetry.
//
// [Start] gives each named task a span that says why it was canceled, and counts the
// tasks that are running, overdue and ended. [Pool] exports the statistics of a pool.
// Both use the global providers unless they are given others.
//
// No metric has a task's name as an attribute, since a program may make any number of
// names.
//
// The package is a module of its own, so that Belay does not depend on OpenTelemetry.
// Use it with the version of Belay from the same commit.
package otelbelay
