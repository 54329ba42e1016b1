package harness

import (
	"syscall"
	"testing"
	"time"
)

// programPoll is long enough that asking does not take the processor from a JVM that is starting.
const programPoll = 100 * time.Millisecond

// A Program is a JVM that runs until it is stopped, such as a Connect worker.
type Program struct {
	t       testing.TB
	name    string
	log     transcript
	running *process
}

// StartJava runs main, as [Java] does, until the test ends. A test that fails prints its log.
func StartJava(t testing.TB, main string, args ...string) *Program {
	t.Helper()
	cmd, err := Java(t.Context(), main, args...)
	Must(t, err)
	p := &Program{t: t, name: main}
	p.running, err = spawn(cmd.Args, &p.log)
	Must(t, err)
	t.Cleanup(func() {
		p.running.abandon()
		if t.Failed() {
			t.Logf("the log of %s ends:\n%s", main, p.log.tail())
		}
	})
	return p
}

// Await is [Eventually] for something that the program should do. It allows for a JVM's start, and gives up at once if
// the program ends.
func (p *Program) Await(what string, done func() bool) {
	p.t.Helper()
	for deadline := time.After(processTimeout); !done(); {
		select {
		case <-p.running.exited:
			p.t.Fatalf("%s ended (%v) before %s", p.name, p.running.cmd.ProcessState, what)
		case <-deadline:
			p.t.Fatalf("waited %v for %s", processTimeout, what)
		case <-time.After(programPoll):
		}
	}
}

// Stop sends SIGTERM and waits until the program's shutdown hooks have run.
func (p *Program) Stop() {
	p.t.Helper()
	if code, err := p.running.end(syscall.SIGTERM); err != nil || code != 128+int(syscall.SIGTERM) {
		p.t.Fatalf("stop %s: exit code %d, error %v", p.name, code, err)
	}
}
