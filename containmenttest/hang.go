package containmenttest

import (
	"fmt"
	"os"
	"time"
)

// patience is how long a call may take before it is announced.
const patience = 2 * time.Second

// watch makes a call, and announces it if it takes long. The call stays on the caller's
// goroutine, where it may use t.Fatal, so it cannot be abandoned. The message goes to
// standard error, because the log of a test is lost when go test gives up on it.
//
// If onHang is not nil, it runs after the announcement, and ends before watch does.
func watch(describe func() Finding, onHang, call func()) {
	announced := make(chan struct{})
	timer := time.AfterFunc(patience, func() {
		defer close(announced)
		f := describe()
		f.Mistake = fmt.Sprintf("containmenttest: this call has not returned after %v, and may hang", patience)
		fmt.Fprintln(os.Stderr, f)
		if onHang != nil {
			onHang()
		}
	})
	defer func() {
		if !timer.Stop() {
			<-announced
		}
	}()
	call()
}
