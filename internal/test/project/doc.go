// Package project has no code. Its tests hold the repository to its own rules.
package project
