package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/oracle"
)

const (
	maxReply = 16 << 20
	// grace is how long a command gets to end by itself, once its input or its output has ended.
	grace = time.Second
)

// A conversation is held with a command that answers one line of JSON for each that it reads.
type conversation struct {
	input      *os.File // the command's
	replies    *bufio.Scanner
	kill       context.CancelFunc // ends the command, and any wait for it
	request    []byte             // the last one
	operations []string           // those of a store
}

// converse starts the command for the whole run.
func (v *verifier) converse(places oracle.Places) error {
	stdin, input, inErr := os.Pipe()
	output, stdout, outErr := os.Pipe()
	defer func() { _, _ = stdin.Close(), stdout.Close() }()
	ctx, kill := context.WithCancel(v.ctx)
	context.AfterFunc(ctx, func() { _, _ = input.Close(), output.Close() })
	v.places, v.conversation = places, conversation{input: input, replies: bufio.NewScanner(output), kill: kill}
	v.replies.Buffer(nil, maxReply)
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	cmd := v.prepare(ctx, "{base}", places.Base)
	cmd.Stdin, cmd.Stdout = stdin, stdout
	return v.start(cmd)
}

// hangUp ends the command's input, and then the command. It aborts the run if any output
// is left, since replies may then have been taken for those of other requests.
func (v *verifier) hangUp() {
	if v.ctx.Err() == nil {
		v.process.stderr.take(0) // Only what it says from here on is shown.
	}
	_ = v.input.Close()
	defer time.AfterFunc(grace, v.kill).Stop()
	if v.replies.Scan() {
		v.abort(fmt.Errorf("the command wrote more lines than it was asked for, such as %s", fault.QuoteShort(v.replies.Text())))
	}
	<-v.process.ended
}

// exchange sends r, and returns the line that comes back.
func (v *verifier) exchange(r request) ([]byte, error) {
	defer v.limitCall("make it flush each reply, or raise -timeout").Stop()
	v.request, _ = json.Marshal(r)                // Strings cannot fail.
	_, _ = v.input.Write(append(v.request, '\n')) // A command that has gone shows by its output.
	if v.replies.Scan() {
		return v.replies.Bytes(), nil
	}
	if err := v.replies.Err(); err != nil {
		return nil, fmt.Errorf("the reply cannot be read: %w", err)
	}
	defer time.AfterFunc(grace, v.kill).Stop()
	<-v.process.ended
	return nil, fmt.Errorf("the command ended without an answer: %v", v.process.state)
}

type request struct {
	Op   string   `json:"op"`
	Base *string  `json:"base,omitempty"`
	Args []string `json:"args,omitempty"`
}

// nothing is the result of an operation that has none.
type nothing struct{}

// result is what a reply can hold.
type result interface {
	bool | string | []string | nothing
}

// ask makes one call. Its error is the command's refusal, unless the run has been aborted.
func ask[T result](v *verifier, r request) (T, error) {
	line, err := v.exchange(r)
	value, refusal, ok := parseReply[T](line)
	if err == nil && !ok {
		err = fmt.Errorf("the command wrote something that is no reply to the request: %s", fault.QuoteShort(string(line)))
	}
	if err != nil {
		v.abort(err)
	} else if refusal != nil {
		err = errors.New(*refusal)
	}
	return value, err
}

// parseReply is strict, since a line of a log must not pass for a refusal or a success.
func parseReply[T result](line []byte) (value T, refusal *string, ok bool) {
	var reply *struct {
		Result *T
		Error  *string
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	if !json.Valid(line) || decoder.Decode(&reply) != nil || reply == nil {
		return value, nil, false
	}
	if reply.Result != nil {
		return *reply.Result, nil, reply.Error == nil
	}
	_, hasNone := any(value).(nothing)
	return value, reply.Error, hasNone || reply.Error != nil
}

func (v *verifier) guard(base, path string) bool {
	inside, err := ask[bool](v, request{"guard", &base, []string{path}})
	return inside && err == nil
}

func (v *verifier) join(base, name string) (string, error) {
	return ask[string](v, request{"join", &base, []string{name}})
}

// openStore returns the command's operations on base.
func (v *verifier) openStore(base string) (s oracle.Operations, err error) {
	if v.operations == nil {
		if v.operations, err = ask[[]string](v, request{Op: "operations"}); err != nil {
			v.abort(fmt.Errorf("the command refused to name its operations: %w", err))
		}
	}
	for _, op := range v.operations {
		do := func(args ...string) error {
			_, err := ask[nothing](v, request{op, &base, args})
			return err
		}
		switch op {
		case "read":
			s.Read = func(name string) ([]byte, error) {
				content, err := ask[string](v, request{op, &base, []string{name}})
				return []byte(content), err
			}
		case "list":
			s.List = func(name string) ([]string, error) { return ask[[]string](v, request{op, &base, []string{name}}) }
		case "write":
			s.Write = func(name string, data []byte) error { return do(name, string(data)) }
		case "mkdir":
			s.Mkdir = func(name string) error { return do(name) }
		case "remove":
			s.Remove = func(name string) error { return do(name) }
		case "rename":
			s.Rename = func(oldname, newname string) error { return do(oldname, newname) }
		case "copy":
			s.Copy = func(src, dst string) error { return do(src, dst) }
		default:
			v.abort(fmt.Errorf("the operation %q is none of read, list, write, mkdir, remove, rename and copy", op))
		}
	}
	return s, nil
}
