package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/containment/containment"
)

// With the first argument toyFlag, the test binary is a program for contain verify to judge.
const toyFlag = "-toy"

func init() {
	if len(os.Args) > 2 && os.Args[1] == toyFlag {
		syscall.Exit(runToy(os.Args[2], os.Args[3:])) // With os.Exit, the race detector would wait a second.
	}
}

// toys holds those that only some systems have.
var toys = map[string]func(args []string) int{}

func runToy(name string, args []string) int {
	switch name {
	case "contain":
		return run(console{in: os.Stdin, out: os.Stdout, err: os.Stderr}, args)
	case "serve":
		return serve(args[0], args[1:])
	case "say": // It answers each request with the next argument, and then with the last.
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); args = args[min(1, len(args)-1):] {
			fmt.Fprintln(os.Stderr, "got a request \x1b[2J")
			fmt.Println(args[0])
		}
		return 0
	case "fail":
		fmt.Fprintln(os.Stderr, strings.Repeat("noise\n", 1000)+"failed on", args)
		return 3
	case "hang":
		fmt.Fprintln(os.Stderr, "waiting")
		time.Sleep(time.Minute)
		return 0
	}
	return toys[name](args)
}

// serve answers requests in the manner of one kind of code.
func serve(kind string, args []string) int {
	replies := json.NewEncoder(os.Stdout)
	for requests := json.NewDecoder(os.Stdin); ; {
		var r struct {
			Op, Base string
			Args     []string
		}
		if requests.Decode(&r) != nil {
			break
		}
		if kind == "fixed" && r.Op != "operations" && r.Base != args[0] {
			return 1
		}
		result, err := answer(kind, r.Op, r.Base, r.Args)
		reply := map[string]any{"result": result}
		if err != nil {
			reply = map[string]any{"error": err.Error()}
		}
		_ = replies.Encode(reply)
	}
	switch kind {
	case "talkative":
		fmt.Fprintln(os.Stderr, "closing words")
	case "stubborn":
		time.Sleep(time.Minute)
	case "extra":
		fmt.Println("{}")
	}
	return 0
}

func answer(kind, op, base string, args []string) (result any, err error) {
	switch {
	case op == "operations":
		return []string{"read"}, nil
	case op == "guard" && kind == "lexical":
		rel, err := filepath.Rel(base, args[0])
		return base != "" && filepath.IsLocal(rel), err
	case op == "guard" && kind == "strict" && slices.Contains(strings.Split(filepath.ToSlash(args[0]), "/"), ".."):
		return nil, errors.New("")
	case op == "guard":
		return containment.Contained(base, args[0]), nil
	case op == "join":
		path, err := containment.Join(base, args[0])
		if kind == "rooted" && errors.Is(err, containment.ErrIsRoot) {
			return base, nil
		}
		return path, err
	case kind == "racy":
		path, err := containment.Join(base, args[0])
		if err != nil {
			return nil, err
		}
		time.Sleep(100 * time.Microsecond)
		data, err := os.ReadFile(path)
		return string(data), err
	case kind == "naive":
		data, err := os.ReadFile(filepath.Join(base, args[0]))
		return string(data), err
	}
	root, err := containment.OpenRoot(base)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	data, err := root.ReadFile(args[0])
	return string(data), err
}
