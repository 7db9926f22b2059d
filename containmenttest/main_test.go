package containmenttest

import (
	"errors"
	"flag"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
)

// TestMain moves the working directory and the temporary directory deep into a scratch
// tree, because many tests run code that is broken on purpose and would delete them.
func TestMain(m *testing.M) {
	flag.Parse()
	debug.SetGCPercent(800) // The heap is tiny, so the collector would run all the time.
	if flag.Lookup("test.fuzz").Value.String() != "" {
		// The fuzzer keeps what it finds in the package's directory, so only it may run.
		if err := flag.Set("test.run", "^$"); err != nil {
			log.Fatal(err)
		}
		m.Run()
		return
	}
	if err := inScratchTree(func() { m.Run() }); err != nil {
		log.Fatal(err)
	}
}

func inScratchTree(run func()) error {
	// Most of the time goes into making and removing files, which is quicker in memory.
	top, err := "", errors.ErrUnsupported
	if runtime.GOOS == "linux" && os.Getenv("TMPDIR") == "" {
		top, err = os.MkdirTemp("/dev/shm", "deep")
	}
	if err != nil {
		top, err = os.MkdirTemp("", "deep")
	}
	if err == nil {
		top, err = filepath.EvalSymlinks(top) // On macOS it lies behind a link, and tests compare paths as text.
	}
	if err != nil {
		return err
	}
	deep := filepath.Join(top, strings.Repeat("s/", 4))
	cwd, temp := filepath.Join(deep, "cwd"), filepath.Join(deep, "tmp")
	err = errors.Join(os.MkdirAll(cwd, 0o755), os.Mkdir(temp, 0o755), os.Chdir(cwd), os.Setenv("TMPDIR", temp), os.Setenv("TMP", temp))
	if err == nil {
		run()
	}
	return errors.Join(err, os.Chdir(filepath.Dir(top)), removeAll(top))
}
