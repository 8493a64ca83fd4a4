package project

import (
	"errors"

	"github.com/kmrun/kmrun/internal/diag"
)

// Mask gives an error whose text and parts hold no password. Joined errors stay joined, and keep their places.
func (p *Project) Mask(err error) error {
	if err == nil {
		return nil
	}
	var parts diag.List
	parts.Add(err)
	masked := make([]error, len(parts))
	for i, part := range parts {
		// Only an error that nothing wraps is taken apart, since a wrapper's text says more.
		whole, isWhole := errors.AsType[*diag.Error](part)
		if !isWhole || whole.Error() != part.Error() {
			whole = &diag.Error{Kind: diag.KindOf(part), Err: part}
		}
		masked[i] = &diag.Error{Kind: whole.Kind, Pos: whole.Pos, Hint: p.Spec.Mask(whole.Hint), SQL: p.Spec.Mask(whole.SQL),
			Err: &hidden{text: p.Spec.Mask(whole.Err.Error()), original: whole.Err}}
	}
	return errors.Join(masked...)
}

// hidden stands in for an error whose text might hold a password.
type hidden struct {
	text     string
	original error
}

func (e *hidden) Error() string { return e.text }

// Is lets a caller tell an interrupt, for one.
func (e *hidden) Is(target error) bool { return errors.Is(e.original, target) }
