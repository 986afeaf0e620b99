package archive

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const (
	s3Scheme       = "s3://"
	amazonEndpoint = "https://s3.amazonaws.com"
	// The library's ten tries would hold the turn for long, where another node may reach the store.
	triesPerRequest = 3
)

// IsS3 reports whether a place is an s3:// address, and not a path.
func IsS3(place string) bool { return strings.HasPrefix(strings.ToLower(place), s3Scheme) }

// S3 says how to reach an S3 service. Errors about it name the flags.
type S3 struct {
	Endpoint string // a URL; Amazon's if empty
	// CloudCredentials lets it ask the cloud's metadata or token service, if no variable or file has credentials.
	CloudCredentials bool
}

// connect splits an s3:// address and makes a client for it, which has not yet sent anything.
func (s S3) connect(address string) (client *minio.Client, bucket, key string, err error) {
	// What is malformed may hold a secret, so it is not repeated.
	bucket, key, _ = strings.Cut(address[len(s3Scheme):], "/")
	if s3utils.CheckValidBucketName(bucket) != nil || strings.Contains(bucket, ":") {
		return nil, "", "", errors.New("an S3 address is s3://BUCKET/PATH; the server goes in --backup-endpoint, and credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	endpoint, err := parseEndpoint(cmp.Or(s.Endpoint, amazonEndpoint))
	if err != nil {
		return nil, "", "", err
	}
	// Without a region, the library asks the endpoint for the bucket's.
	client, err = minio.New(endpoint.Host, &minio.Options{
		Creds: credentials.NewChainCredentials(s.providers()), Secure: endpoint.Scheme == "https", MaxRetries: triesPerRequest,
		Region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	})
	if err != nil {
		return nil, "", "", fmt.Errorf("--backup-endpoint: %w", err)
	}
	return client, bucket, key, nil
}

func parseEndpoint(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	endpoint, err := url.Parse(text)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Hostname() == "" ||
		endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" || endpoint.RawQuery != "" {
		return nil, errors.New("--backup-endpoint takes a URL without a path or credentials, such as https://s3.example.com:9000")
	}
	return endpoint, nil
}

func (s S3) providers() []credentials.Provider {
	providers := []credentials.Provider{&credentials.EnvAWS{}, &credentials.EnvMinio{}, &credentials.FileAWSCredentials{}}
	if s.CloudCredentials {
		providers = append(providers, &credentials.IAM{})
	}
	return providers
}

// explain adds the likely cause to a refusal. Without credentials the library sends its requests unsigned.
func explain(err error) error {
	if minio.ToErrorResponse(err).Code == minio.AccessDenied {
		return fmt.Errorf("%w (credentials come from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, ~/.aws/credentials, or --backup-cloud-credentials)", err)
	}
	return err
}
