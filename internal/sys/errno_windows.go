package sys

import "golang.org/x/sys/windows"

// errNotALink is from reading a link that is none.
const errNotALink = windows.ERROR_NOT_A_REPARSE_POINT

// BadNameErrors returns this system's own errors for a name that it rejects.
func BadNameErrors() []error {
	return []error{
		windows.ERROR_INVALID_NAME, windows.ERROR_BAD_PATHNAME, windows.ERROR_FILENAME_EXCED_RANGE,
		windows.ERROR_INVALID_PARAMETER, windows.ERROR_DIRECTORY, errNotALink,
		windows.ERROR_CANT_RESOLVE_FILENAME,
	}
}
