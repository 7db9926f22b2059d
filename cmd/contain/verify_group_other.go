//go:build !unix

package main

import "os/exec"

func ownGroup(*exec.Cmd) (kill func()) { return func() {} }
