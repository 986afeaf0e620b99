package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"

	"tally/internal/printable"
)

// outputFlags choose between text for people and JSON for programs.
type outputFlags struct {
	JSON bool `name:"json" help:"Print JSON instead of text."`
}

// show prints a subcommand's result: the document if JSON was asked for, else the text.
func show[Document any](flags outputFlags, document Document, text string) error {
	if flags.JSON {
		encoded, err := json.MarshalIndent(document, "", "  ")
		if err != nil {
			return err
		}
		text = printable.JSON(string(encoded)) + "\n"
	}
	_, err := io.WriteString(os.Stdout, text)
	return err
}

// line formats one line of text, in which nothing from a server or a file can act on the terminal.
func line(format string, args ...any) string {
	return printable.Text(fmt.Sprintf(format, args...)) + "\n"
}

// table aligns rows, with the same care.
func table(rows [][]string) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable.Text(cell)
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // a strings.Builder takes everything
	return text.String()
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
