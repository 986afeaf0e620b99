package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// serverTLS returns the settings for the client port, or nil for none. The files are read again for new
// connections, at most once a second; while they don't make a valid pair, the last good one is used.
func serverTLS(certPath, keyPath string, log *slog.Logger) (*tls.Config, error) {
	if certPath == "" && keyPath == "" {
		return nil, nil
	}
	if certPath == "" || keyPath == "" {
		return nil, errors.New("give --tls-cert and --tls-key together")
	}
	var current atomic.Pointer[tls.Certificate]
	load := func() error {
		pair, err := tls.LoadX509KeyPair(certPath, keyPath)
		if err == nil {
			current.Store(&pair)
		}
		return err
	}
	if err := load(); err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key must be a matching pair of PEM files: %w", err)
	}
	reloads := &rate.Sometimes{Interval: time.Second}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		reloads.Do(func() {
			if err := load(); err != nil {
				log.Warn("keeping the previous TLS certificate", "error", err)
			}
		})
		return current.Load(), nil
	}}, nil
}
