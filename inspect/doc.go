// Package inspect shows what is running in a live process, and what is stuck.
package inspect
