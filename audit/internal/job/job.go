// Package job finds the functions that Belay runs, and among them a pool's jobs.
package job

import "github.com/belay/belay/audit/internal/model"

// Bodies returns the frames of the future.Func fn, looking inside the wrappers
// of package future. It returns nil if any of them is unknown.
func Bodies(fn *model.Node) []*model.Frame {
	for range 4 {
		wrapper := fn.Origin()
		if wrapper == nil || !wrapper.Calls("belay/future.Void", "belay/future.Timeout", "belay/future.Recover") {
			break
		}
		fn = wrapper.Args[len(wrapper.Args)-1]
	}
	return fn.Bodies()
}

// A Job is a function given to a pool.
type Job struct {
	*model.Frame
	Site *model.Node // the call of Do or Submit
}

// All returns the jobs that f gives to pools.
func All(f *model.Flow) (jobs []Job) {
	for _, n := range f.All(model.Call, model.Go) {
		if n.Calls("belay/pool.Do", "belay/pool.Submit") {
			for _, body := range Bodies(n.Args[2]) {
				jobs = append(jobs, Job{body, n})
			}
		}
	}
	return jobs
}

// Flag reports a finding at the job's step n or, if that lies in another
// package, where the job is given to the pool.
func (j Job) Flag(pass *model.Pass, n *model.Node, message string) {
	if !n.Pos().IsValid() {
		n = j.Site
	}
	pass.Flag(n, message)
}
