package repository

import (
	"cmp"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/odi/export"
)

var encrypted = Expr{Unreadable: "is encrypted. Decrypt it in ODI, and export it again"}

func (b *builder) readTexts() {
	b.texts = map[id]Expr{}
	owner := func(t export.Text) id { return t.ITxt }
	for text, pieces := range group(b.rows.SnpTxt, owner) {
		var whole strings.Builder
		for _, piece := range ordered(pieces, func(t export.Text) int { return t.TxtOrd }) {
			whole.WriteString(piece.Txt)
		}
		b.texts[text] = (Expr{Text: whole.String()})
		if pieces[0].Enc.On() {
			b.texts[text] = encrypted
		}
	}
	for _, header := range b.rows.SnpTxtHeader {
		if header.Enc.On() {
			b.texts[header.ITxt] = encrypted
		} else if whole := cmp.Or(header.FullText, header.Txt); whole != "" || b.texts[header.ITxt].Empty() {
			b.texts[header.ITxt] = Expr{Text: whole}
		}
	}
}

// text returns a long text. Where texts are stored in pieces, an empty one has no row at all.
func (b *builder) text(text id) Expr {
	found, ok := b.texts[text]
	if !ok && text != 0 && len(b.rows.SnpTxt) == 0 {
		return Expr{Unreadable: "is missing from the export. Export the object again, with its children"}
	}
	return found
}
