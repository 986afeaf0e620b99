package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxSecretBytes = 4096

// readSecret returns a secret given by --flag or by --flag-file. Its errors never hold the secret.
func readSecret(flag, value, path string) (string, error) {
	if path == "" {
		return value, nil
	}
	if value != "" {
		return "", fmt.Errorf("give --%s or --%s-file, not both", flag, flag)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("--%s-file: %w", flag, err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSecretBytes+1))
	secret := strings.TrimSpace(string(content))
	switch {
	case err != nil:
		return "", fmt.Errorf("--%s-file: %w", flag, err)
	case secret == "" || len(content) > maxSecretBytes || strings.ContainsAny(secret, "\r\n\x00"):
		return "", fmt.Errorf("--%s-file %s must hold one line of 1 to %d bytes", flag, path, maxSecretBytes)
	}
	return secret, nil
}

// A secretPair is a secret, and the one that is accepted beside it while it is being changed.
type secretPair struct{ first, second string }

// readSecretPair reads --flag and --second-flag, each as readSecret does.
func readSecretPair(flag, value, path, secondValue, secondPath string) (pair secretPair, err error) {
	if pair.first, err = readSecret(flag, value, path); err != nil {
		return pair, err
	}
	if pair.second, err = readSecret("second-"+flag, secondValue, secondPath); err == nil && pair.second != "" && pair.first == "" {
		err = fmt.Errorf("--second-%s needs --%s", flag, flag)
	}
	return pair, err
}

func (p secretPair) holds(secret string) bool {
	return secret != "" && (secret == p.first || secret == p.second)
}
