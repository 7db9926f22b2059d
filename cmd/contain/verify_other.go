//go:build !linux

package main

import "os/exec"

func confineThread(string) error { return errNoLandlock }

func adoptOrphans(*exec.Cmd) (kill func()) { return func() {} }
