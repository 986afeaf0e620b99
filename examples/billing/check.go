package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A row is a line of JSON from the journal's copy, `tally history` or `tally export`.
type row struct {
	Key, Field, Once    string
	Value, Old, New, By int64 `json:",string"`
}

func parseRows(text []byte) (rows []row, err error) {
	for encoded := range bytes.Lines(text) {
		var r row
		if err := json.Unmarshal(encoded, &r); err != nil {
			return nil, err
		}
		rows = append(rows, r)
	}
	return rows, nil
}

// reconcile writes November's invoices, and compares them and December with the journal's copy and with the events.
func reconcile(ctx context.Context, c *cluster, m *month, copyPath, invoicesPath string) error {
	closed, err := c.rows(ctx, "export", "--match", "usage:"+november+":*", "--require-sealed")
	if err != nil {
		return err
	}
	open, err := c.rows(ctx, "export", "--match", "usage:"+december+":*")
	if err != nil {
		return err
	}
	exported := map[line]int64{}
	for _, r := range slices.Concat(closed, open) {
		exported[line{r.Key, r.Field}] = r.Value
	}
	copied, err := totalsOfCopy(m, copyPath)
	if err != nil {
		return err
	}
	expected := m.totals()
	fmt.Printf("\n%-28s%14s%14s\n", "", "November", "December")
	printTotals("Invoices, from the export", exported)
	printTotals("The journal's copy", copied)
	printTotals("The events, added up here", expected)
	if !maps.Equal(exported, expected) || !maps.Equal(copied, expected) {
		return errors.New("the totals differ")
	}
	fmt.Printf("All %d lines agree, and the copy has each of the %d events once.\n", len(expected), len(m.events))
	return writeInvoices(invoicesPath, closed)
}

func totalsOfCopy(m *month, path string) (map[line]int64, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	records, err := parseRows(text)
	totals, missing := map[line]int64{}, maps.Clone(m.charges)
	for _, r := range records {
		if r.Key == "" { // the seal of a period
			continue
		}
		if got := (charge{r.Once, line{r.Key, r.Field}, r.By}); got != missing[r.Once] {
			return nil, fmt.Errorf("the journal has %v, which is doubled or was not sent", got)
		}
		delete(missing, r.Once)
		totals[line{r.Key, r.Field}] += r.By
	}
	if err == nil && len(missing) > 0 {
		err = fmt.Errorf("the journal's copy lacks %d events", len(missing))
	}
	return totals, err
}

func printTotals(source string, totals map[line]int64) {
	cents := map[string]int64{}
	for l, units := range totals {
		cents[strings.Split(l.key, ":")[1]] += units * centsPerUnit[l.meter]
	}
	fmt.Printf("%-28s%14s%14s\n", source, money(cents[november]), money(cents[december]))
}

func money(cents int64) string { return fmt.Sprintf("%d.%02d", cents/100, cents%100) }

func writeInvoices(path string, usage []row) error {
	var lines [][]string
	for _, r := range usage {
		customer := r.Key[strings.LastIndex(r.Key, ":")+1:]
		lines = append(lines, []string{customer, r.Field, strconv.FormatInt(r.Value, 10), money(r.Value * centsPerUnit[r.Field])})
	}
	slices.SortFunc(lines, slices.Compare)
	text := bytes.NewBufferString("customer,meter,units,price\n")
	return errors.Join(csv.NewWriter(text).WriteAll(lines), os.WriteFile(path, text.Bytes(), 0o600))
}

// explain has `tally history` account for the bill of the customer whose line was amended.
func explain(ctx context.Context, c *cluster, m *month) error {
	key := m.correction.line.key
	records, err := c.rows(ctx, "history", key)
	if err != nil {
		return err
	}
	running := map[line]int64{}
	for _, r := range records {
		at := line{key, r.Field}
		if m.charges[r.Once] != (charge{r.Once, at, r.By}) || r.Old != running[at] || r.New != r.Old+r.By {
			return fmt.Errorf("the history of %s has %+v, which does not follow", key, r)
		}
		running[at] = r.New
	}
	for at, units := range m.totals() {
		if at.key == key && running[at] != units {
			return fmt.Errorf("the history of %s ends at %d %s, not %d", key, running[at], at.meter, units)
		}
	}
	table, err := c.tally(ctx, "history", key)
	if err != nil {
		return err
	}
	const shown = 4
	lines := slices.Collect(strings.Lines(string(table)))
	if len(lines) > 2*shown {
		lines = slices.Replace(lines, shown, len(lines)-shown+1, "...\n")
	}
	fmt.Printf("\n$ tally history %s\n%sThese %d records add up to that customer's bill.\n", key, strings.Join(lines, ""), len(records))
	return nil
}
