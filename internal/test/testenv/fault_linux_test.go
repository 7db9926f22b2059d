package testenv_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/containment/containment/internal/test/testenv"
)

func TestEachFaultFailsEachCallInTurn(t *testing.T) {
	var calls []string
	testenv.EachFault(t, func(f *testenv.Fault) {
		top := testenv.Dir(t)
		var err error
		f.During(func() {
			if err = os.Mkdir(top+"/d", 0o755); err == nil {
				err = os.WriteFile(top+"/d/f", []byte("new"), 0o644)
			}
		})
		if calls = append(calls, f.Call); f.Call == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorIs(t, err, f.Errno, f)
		}
	})
	assert.Equal(t, []string{"openat", "", "mkdirat", "openat", "write", ""}, calls)
}
