package main

import (
	"errors"
	"flag"
	"fmt"
	"iter"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fault"
)

func init() {
	commands["check"] = command{
		args: "BASE [PATH...]",
		summary: "Say whether each path lands inside BASE.\n" +
			"Paths are absolute or relative to the working directory. With none, they are\n" +
			"read from standard input, one a line.",
		min: 1, max: -1,
		declare: func(flags *flag.FlagSet) func(console, []string) int {
			asJSON := flags.Bool("json", false, "print one JSON object a line")
			nul := flags.Bool("0", false, "paths on standard input end in NUL, and are taken byte for byte")
			return func(c console, args []string) int {
				paths := listed(args[1:])
				if len(args) == 1 {
					paths = readPaths(c, *nul)
				}
				return check(c, args[0], paths, *asJSON)
			}
		},
	}
}

// verdict is one line of output.
type verdict struct {
	Path   string `json:"path"`
	Bytes  []byte `json:"path_base64,omitempty"` // set if Path is not UTF-8, which JSON cannot hold
	Inside bool   `json:"inside"`
	Word   string `json:"verdict"`
	Reason string `json:"reason"`
}

func (verdict) isRecord() {}

func (v verdict) String() string {
	return fmt.Sprintf("%-10s  %s: %s", v.Word, fault.Quote(v.Path), v.Reason)
}

// isVerdict reports whether err says something about a path. An unusable root, a
// lack of descriptors and an I/O error do not: the path could not be judged.
func isVerdict(err error) bool { return containment.HTTPStatus(err) < 500 }

// judge returns the verdict on path, or the error that prevented one.
func judge(base, path string) (verdict, error) {
	v := verdict{Path: path, Bytes: unlessUTF8(path)}
	name, err := containment.Rel(base, path)
	switch {
	case err == nil:
		v.Inside, v.Word, v.Reason = true, "inside", "lands on "+fault.Quote(name)
		return v, nil
	case !isVerdict(err):
		return v, err
	case errors.Is(err, containment.ErrEscapes):
		v.Word = "escapes"
	case errors.Is(err, containment.ErrInvalidName):
		v.Word = "invalid"
	default:
		v.Word = "unresolved"
	}
	v.Reason = fault.StripPath(err).Error()
	return v, nil
}

func check(c console, base string, paths iter.Seq2[string, error], asJSON bool) int {
	// An unusable base is reported even if no path follows.
	if _, err := judge(base, base); err != nil {
		return c.fail(exitUsage, err)
	}
	status, empty := exitOK, true
	for path, err := range paths {
		empty = false
		var v verdict
		if err == nil {
			warnIfMisread(c, path)
			v, err = judge(base, path)
		}
		if err == nil {
			err = writeRecord(c.out, v, asJSON)
		}
		if err != nil {
			return c.fail(exitUsage, err)
		}
		if !v.Inside {
			status = exitRefused
		}
	}
	if empty {
		c.warn("standard input holds no path, so nothing was checked")
	}
	return status
}
