package cli

import "errors"

// verdict begins the JSON documents of plan, prune, wait, pause and resume. It repeats what the exit code says.
type verdict struct {
	// OK is true if the exit code is 0.
	OK bool `json:"ok"`
	// Error says why it is not.
	Error string `json:"error,omitempty"`
}

func (v *verdict) conclude(err error) {
	v.OK = err == nil
	if err != nil {
		v.Error = err.Error()
	}
}

// document is a command's result, for people and for scripts.
type document interface {
	conclude(error)
	print(screen)
}

// present prints a result and passes its error on. A script gets a document whenever the usage was right, however early the failure.
func present(out screen, f format, result document, err error) error {
	if isUsage(err) {
		return err
	}
	result.conclude(err)
	if f == "" {
		result.print(out)
		return err
	}
	return errors.Join(err, encode(out, f, result))
}
