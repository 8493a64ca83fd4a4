package pgoutput

import (
	"context"
	"fmt"
	"strings"

	"github.com/kmrun/kmrun/engine/cdc"
	"github.com/kmrun/kmrun/engine/driver"
)

// The log has a partition's changes under its root's number, and nothing of the partition's end. But before the first
// of them, the server describes the root and then the partition.

// notePartition takes in the number of a relation that has just been described.
func (d *decoder) notePartition(oid uint32) {
	root := d.justDescribed
	if d.justDescribed = d.tableOf(oid); root != nil && d.justDescribed == nil {
		root.partitions = append(root.partitions, fmt.Sprintf("(%d)", oid))
	}
}

const leftSQL = `SELECT 1 FROM (VALUES %s) p (oid)
WHERE CAST(%d AS oid) NOT IN (SELECT relid FROM pg_catalog.pg_partition_ancestors(CAST(p.oid AS oid))) LIMIT 1`

// checkPartitions has a table copied anew if changes came through a partition that it no longer has.
func (d *decoder) checkPartitions(ctx context.Context, source driver.Session, jkm cdc.JKM) error {
	for i, t := range d.tables {
		if len(t.partitions) == 0 {
			continue
		}
		left, err := driver.Fetch(ctx, source, fmt.Sprintf(leftSQL, strings.Join(t.partitions, ", "), t.oid))
		if err != nil {
			return err
		}
		if len(left) > 0 {
			jkm.Recopy(i, "a partition has left with its rows")
		}
	}
	return nil
}
