package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

var errNoLandlock = errors.New("that needs Landlock, of Linux 5.19 or later")

// A process is one run of the command under test.
type process struct {
	stderr tail
	ended  chan struct{}    // closed once it and all that it started are gone
	state  *os.ProcessState // how it ended
}

// prepare returns the command with its placeholders replaced, set to run in the scratch
// tree until ctx is done.
func (v *verifier) prepare(ctx context.Context, placeholders ...string) *exec.Cmd {
	cmd, replacer := exec.CommandContext(ctx, v.command[0]), strings.NewReplacer(placeholders...)
	for _, arg := range v.command[1:] {
		cmd.Args = append(cmd.Args, replacer.Replace(arg))
	}
	cmd.Dir = v.places.WorkDir
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(variable string) bool { // These lead to the user's own files.
		return strings.HasPrefix(variable, "XDG_") || strings.HasPrefix(variable, "OLDPWD=")
	})
	home, temp := v.places.Home, v.places.TempDir
	cmd.Env = append(cmd.Env, "HOME="+home, "USERPROFILE="+home, "TMPDIR="+temp, "TMP="+temp, "TEMP="+temp)
	return cmd
}

// start starts cmd as v.process.
func (v *verifier) start(cmd *exec.Cmd) error {
	p := &process{ended: make(chan struct{})}
	cmd.Stderr = &p.stderr
	cmd.WaitDelay = 250 * time.Millisecond // A process that it has left running may hold the pipe open.
	started := make(chan error)
	go func() {
		defer close(p.ended)
		runtime.LockOSThread() // The thread ends with this goroutine, so nothing else is confined.
		killGroup := ownGroup(cmd)
		killOrphans := adoptOrphans(cmd)
		err := v.startConfined(cmd)
		if started <- err; err == nil {
			_ = cmd.Wait() // The state says more.
			p.state = cmd.ProcessState
			killGroup()
			killOrphans()
		}
	}()
	v.process = p
	return <-started
}

func (v *verifier) startConfined(cmd *exec.Cmd) error {
	if !v.unconfined {
		if err := confineThread(v.config.Dir); err != nil {
			return fmt.Errorf("the command cannot be kept from writing to your files: %w; -unconfined runs it anyway", err)
		}
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("the command did not start: %w", err)
	}
	return nil
}

// limitCall aborts the run unless the timer is stopped in time.
func (v *verifier) limitCall(hint string) *time.Timer {
	return time.AfterFunc(v.timeout, func() {
		v.abort(fmt.Errorf("the command took more than %v; %s", v.timeout, hint))
	})
}

// extract runs the command on one archive.
func (v *verifier) extract(dest string, archive []byte) error {
	// The name is always the same, since an extractor may call a directory after it.
	file := filepath.Join(v.places.TempDir, "archive."+v.mode)
	err := os.RemoveAll(file) // The last run could have left a link there.
	if err == nil {
		err = os.WriteFile(file, archive, 0o644)
	}
	defer v.limitCall("-timeout allows more").Stop()
	if err == nil {
		err = v.start(v.prepare(v.ctx, "{archive}", file, "{dest}", dest))
	}
	if err != nil {
		v.abort(err)
		return err
	}
	<-v.process.ended
	state := v.process.state
	if state.ExitCode() < 0 {
		v.abort(fmt.Errorf("the command died: %v", state))
	}
	if v.ctx.Err() != nil || state.Success() {
		return nil
	}
	said := append([]string{state.String()}, v.process.stderr.take(2)...)
	return errors.New(strings.ReplaceAll(strings.Join(said, "; "), file, "{archive}"))
}

// anchored returns command with each relative path made absolute, since it will run in
// another directory. A path is an argument, or the value in "-flag=value", that names
// something in the working directory.
func anchored(c console, command []string) ([]string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	command = slices.Clone(command)
	for i, arg := range command {
		flag, path := "", arg
		if name, value, found := strings.Cut(arg, "="); found && strings.HasPrefix(name, "-") {
			flag, path = name+"=", value
		}
		absolute := dir + string(filepath.Separator) + path // Join would clean "link/.." away.
		info, err := os.Stat(absolute)
		isWord := filepath.Base(arg) == arg && arg != "." && arg != ".." && flag == ""
		switch {
		case err != nil || path == "" || os.IsPathSeparator(path[0]):
		case isWord && i == 0: // A program is looked up in PATH.
		case isWord && i == 1 && info.IsDir(): // It is a subcommand, as in "contain extract".
		case isWord && info.IsDir():
			c.warn(fmt.Sprintf("%s is passed on as the directory %s; if it is no path, run from another directory", arg, absolute))
			fallthrough
		default:
			command[i] = flag + absolute
		}
	}
	return command, nil
}

// A tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const size = 8 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	t.data = t.data[max(0, len(t.data)-size):]
	return len(p), nil
}

// take returns the last lines that are not empty, and forgets all.
func (t *tail) take(most int) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := strings.FieldsFunc(string(t.data), func(r rune) bool { return r == '\n' || r == '\r' })
	t.data = nil
	return lines[max(0, len(lines)-most):]
}
