package mapping

import (
	"errors"
	"strings"

	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/driver/file/fileformat"
)

type fileForm struct {
	Path              Name `yaml:"file,kind" help:"A file's path, relative to the project. One that is only read may be a glob."`
	fileformat.Format `for:"file"`
}

// file returns nil if there is no path.
func (l *loader) file(form fileForm) *File {
	written := form.Path
	if written.Text == "" {
		return nil
	}
	pieces, err := compile(written.sql())
	if err != nil {
		l.errs = append(l.errs, err)
		return nil
	}
	for i, part := range pieces {
		switch part.kind {
		case textPiece, schemaPiece:
		case varPiece, rawPiece:
			pieces[i].kind = rawPiece
			if l.Vars[part.text].secret != "" {
				l.failf(written.Pos, "variable %q is secret, so it cannot be in a file's path, which kmrun records", part.text).
					hint("use a variable that is not secret")
			}
		default:
			l.failf(written.Pos, "the only template that a file's path can hold is {{ var \"NAME\" }}")
			return nil
		}
	}
	f := &File{Format: form.Format, Pos: written.Pos}
	var problems diag.List
	problems.Add(f.Format.Validate())
	for _, problem := range problems {
		l.failf(f.Pos, "%w", problem)
	}
	f.template = pieces
	l.noteVars(pieces)
	if f.Path, f.unfilled = l.render(pieces, written.Pos, Env{}); f.unfilled != nil {
		f.Path = written.Text
	}
	return f
}

// checkWritable reports what is wrong with a file as a target, beyond what is wrong with it as any file.
func (l *loader) checkWritable(f *File) {
	if strings.ContainsAny(f.Path, "*?") {
		l.failf(f.Pos, "a target is one file, so its path cannot hold * or ?")
	}
	if f.unfilled != nil || f.Format.Validate() != nil {
		return
	}
	if problem, ok := errors.AsType[*diag.Error](f.Format.ValidateTarget(f.Path)); ok {
		problem.Pos = f.Pos
		l.fail(problem)
	}
}
