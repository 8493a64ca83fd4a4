package project

import (
	"context"
	"fmt"

	"github.com/kmrun/kmrun/engine/internal/journal"
	"github.com/kmrun/kmrun/engine/internal/mapping"
)

// InspectJournal calls do with a journal that it neither locks nor changes.
func (p *Project) InspectJournal(ctx context.Context, name string, do func(*journal.Journal, *mapping.Journal) error) error {
	spec, err := p.Spec.Journal(name)
	if err != nil {
		return err
	}
	reader := p.Reader()
	defer reader.Close()
	j, err := reader.Journals().Look(ctx, spec)
	if err == nil {
		defer j.Close()
		err = do(j, spec)
	}
	return p.JournalError(name, err)
}

// JournalError names the journal in an error, and masks it.
func (p *Project) JournalError(name string, err error) error {
	if err == nil {
		return nil
	}
	return p.Mask(fmt.Errorf("journal %s: %w", name, err))
}
