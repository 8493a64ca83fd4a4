package source

import (
	"testing"
	"time"

	"github.com/kmrun/kmrun/internal/dialect"
)

// Whenever a run looks, in whatever zone the rows are stamped, no later stamp lies below the mark that it leaves.
func TestNoClockGoesBackPastAMark(t *testing.T) {
	s := scale{of: dialect.Type{Kind: dialect.Timestamp}}
	for _, name := range []string{
		"America/St_Johns", "America/Los_Angeles", "America/Adak", "America/Havana", "Pacific/Easter", "Atlantic/Azores",
		"Europe/Helsinki", "Asia/Beirut", "Pacific/Auckland", "Pacific/Chatham", "Australia/Lord_Howe",
	} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		for now := time.Date(2025, 1, 1, 0, 20, 0, 0, time.UTC); now.Year() == 2025; now = now.Add(time.Hour) {
			mark := s.behindLocalClocks(now.In(zone).Format(time.DateTime), now, "")
			for _, later := range []time.Duration{11 * time.Minute, 41 * time.Minute} {
				if stamp := now.Add(later).In(zone).Format(time.DateTime); stamp < mark {
					t.Fatalf("in %s at %s the mark is %s, and a row is then stamped %s", name, now, mark, stamp)
				}
			}
		}
	}
}

func TestAMarkStaysBehindAnOpenTransaction(t *testing.T) {
	now := time.Date(2025, 7, 1, 3, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		kind                dialect.Kind
		mark, openFor, want string
	}{
		{dialect.Timestamp, "2025-06-30 20:00:00", "", "2025-06-30 20:00:00"},
		{dialect.Timestamp, "2025-06-30 20:00:00", "90.5", "2025-06-30 19:58:29.5"},
		{dialect.Timestamp, "2025-06-30 14:00:00", "90.5", "2025-06-30 14:00:00"},
		{dialect.Date, "2025-07-01", "1", "2025-06-30"},
		{dialect.Timestamp, "", "1", ""},
	} {
		s := scale{of: dialect.Type{Kind: c.kind}}
		got, _ := s.position(s.behindLocalClocks(c.mark, now, c.openFor))
		if want, _ := s.position(c.want); !got.Equal(want) {
			t.Errorf("%+v gave %s", c, s.behindLocalClocks(c.mark, now, c.openFor))
		}
	}
}
