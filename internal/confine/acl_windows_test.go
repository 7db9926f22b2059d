package confine_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/windows"

	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

func daclOf(t *testing.T, path string) string {
	descriptor, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
	require.NoError(t, err)
	return descriptor.String()
}

// protected returns a DACL that inherits nothing, with the entries in SDDL and one for the caller.
func protected(t *testing.T, entries string) *windows.SECURITY_DESCRIPTOR {
	me, err := windows.GetCurrentProcessToken().GetTokenUser()
	require.NoError(t, err)
	descriptor, err := windows.SecurityDescriptorFromString("D:P" + entries + "(A;OICI;FA;;;" + me.User.Sid.String() + ")")
	require.NoError(t, err)
	return descriptor
}

// protect sets that DACL as Explorer and icacls do.
func protect(t *testing.T, path, entries string) {
	dacl, _, err := protected(t, entries).DACL()
	require.NoError(t, err)
	const what = windows.DACL_SECURITY_INFORMATION | windows.PROTECTED_DACL_SECURITY_INFORMATION
	require.NoError(t, windows.SetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, what, nil, nil, dacl, nil))
}

// putAndLook replaces a file, and calls look with the path of the temporary file while that is empty.
func putAndLook(t *testing.T, top, name string, look func(temp string)) {
	require.NoError(t, roottest.OpenRoot(t, top).PutFunc(name, 0o644, func(w io.Writer) error {
		temps, _ := filepath.Glob(top + `\.containment-*`)
		require.Len(t, temps, 1)
		look(temps[0])
		_, err := io.WriteString(w, "new")
		return err
	}))
	assert.Equal(t, "new", roottest.Content(t, top+"/"+name))
}

func TestPutKeepsTheDACL(t *testing.T) {
	if testenv.Wine {
		t.Skip("needs DACLs, which Wine does not keep")
	}
	const everyoneReads = "(A;OICI;FR;;;WD)"
	top, private := testenv.Dir(t), testenv.Dir(t)
	protect(t, top, everyoneReads)
	protect(t, private, "")
	testenv.Build(t, top, "plain", "restricted", "late")
	testenv.Build(t, private, "moved")
	protect(t, top+"/restricted", "")
	require.NoError(t, os.Rename(private+"/moved", top+"/moved"))
	require.Contains(t, daclOf(t, top+"/plain"), ";WD)", "the control: a new file is open to everyone")
	require.NotContains(t, daclOf(t, top+"/restricted"), ";WD)")

	for _, name := range []string{"plain", "restricted", "moved"} {
		want := daclOf(t, top+"/"+name)
		putAndLook(t, top, name, func(temp string) { assert.Equal(t, want, daclOf(t, temp), "%s, before the first byte", name) })
		assert.Equal(t, want, daclOf(t, top+"/"+name), name)
	}
	putAndLook(t, top, "late", func(string) { protect(t, top+"/late", "") })
	assert.NotContains(t, daclOf(t, top+"/late"), ";WD)")
}

// Wine makes a DACL up from the mode, so there this shows that one can be read and set.
func TestPutKeepsADACLThatAModeCanHold(t *testing.T) {
	top := testenv.Tree(t, "f", "plain")
	file, err := windows.CreateFile(windows.StringToUTF16Ptr(top+"/f"), windows.GENERIC_READ|windows.WRITE_DAC, 0, nil, windows.OPEN_EXISTING, 0, 0)
	require.NoError(t, err)
	require.NoError(t, windows.SetKernelObjectSecurity(file, windows.DACL_SECURITY_INFORMATION, protected(t, "")))
	require.NoError(t, windows.CloseHandle(file))
	want := daclOf(t, top+"/f")
	require.NotEqual(t, daclOf(t, top+"/plain"), want, "the control")
	putAndLook(t, top, "f", func(temp string) {
		_, err := os.ReadFile(temp)
		assert.ErrorIs(t, err, windows.ERROR_SHARING_VIOLATION, "nobody can have opened it before it was restricted")
		assert.Equal(t, want, daclOf(t, temp), "before the first byte")
	})
	assert.Equal(t, want, daclOf(t, top+"/f"))
}
