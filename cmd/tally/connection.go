package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"tally/cmd/tally/internal/redisconn"
	"tally/cmd/tally/internal/remote"
)

// connectionFlags say how to reach a running cluster. Every online subcommand embeds them.
type connectionFlags struct {
	Addr              []string      `group:"Connection" env:"TALLY_ADDR" default:"127.0.0.1:6379" placeholder:"HOST:PORT" help:"Client addresses of nodes, tried in turn (default: ${default})."`
	User              string        `group:"Connection" env:"TALLY_USER" placeholder:"NAME" help:"Sign in as this user, with --password."`
	Password          string        `group:"Connection" env:"TALLY_PASSWORD" placeholder:"TEXT" help:"The clients' password, or that of --user."`
	PasswordFile      string        `group:"Connection" env:"TALLY_PASSWORD_FILE" placeholder:"FILE" help:"Read --password from a file."`
	AdminPassword     string        `group:"Connection" env:"TALLY_ADMIN_PASSWORD" placeholder:"TEXT" help:"The admin's password. Without --user, it is used if both are given."`
	AdminPasswordFile string        `group:"Connection" env:"TALLY_ADMIN_PASSWORD_FILE" placeholder:"FILE" help:"Read --admin-password from a file."`
	TLS               bool          `group:"Connection" env:"TALLY_TLS" name:"tls" help:"Connect with TLS."`
	TLSCA             string        `group:"Connection" env:"TALLY_TLS_CA" name:"tls-ca" placeholder:"FILE" help:"Trust the certificates in this PEM file instead of the system's. Implies --tls."`
	Timeout           time.Duration `group:"Connection" env:"TALLY_TIMEOUT" default:"30s" help:"The longest wait for a reply, or for a change to be carried out. A node has a tenth of it, but at least 2s, to answer before the next is tried."`
}

// cluster checks the flags and reads the files that they name. It opens no connection.
func (f *connectionFlags) cluster() (remote.Cluster, error) {
	cluster := remote.Cluster{Options: redisconn.Options{Timeout: f.Timeout}}
	if f.Timeout <= 0 {
		return cluster, errors.New("--timeout must be above zero")
	}
	for _, addr := range f.Addr {
		addr = strings.TrimSpace(addr)
		// A URL may hold a password, so the value is not repeated.
		if _, port, err := net.SplitHostPort(addr); err != nil || port == "" || strings.ContainsAny(addr, "/@") {
			return cluster, errors.New("--addr takes HOST:PORT, or several with commas between them")
		}
		cluster.Addrs = append(cluster.Addrs, addr)
	}
	if len(cluster.Addrs) == 0 {
		return cluster, errors.New("--addr is empty")
	}

	options := &cluster.Options
	var err error
	if options.User = f.User; f.User == "" && (f.AdminPassword != "" || f.AdminPasswordFile != "") {
		options.User = "admin"
		options.Password, err = readSecret("admin-password", f.AdminPassword, f.AdminPasswordFile)
	} else {
		options.Password, err = readSecret("password", f.Password, f.PasswordFile)
	}
	if err == nil && f.User != "" && options.Password == "" {
		err = errors.New("--user needs --password or --password-file") // or the tool would act as "default"
	}
	if err == nil && (f.TLS || f.TLSCA != "") {
		options.TLS, err = clientTLS("tls-ca", f.TLSCA)
	}
	return cluster, err
}

// run does a subcommand's work, and gives its error an exit status.
func (f *connectionFlags) run(ctx context.Context, work func(remote.Cluster) error) error {
	cluster, err := f.cluster()
	if err != nil {
		return operatorError{statusUsage, err}
	}
	return withStatus(ctx, work(cluster))
}

// clientTLS trusts the certificates in caFile, or the system's if there is none.
func clientTLS(flag, caFile string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile == "" {
		return config, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("--%s: %s holds no PEM certificate", flag, caFile)
	}
	return config, nil
}
