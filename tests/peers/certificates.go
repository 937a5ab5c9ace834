package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

func writePEM(name, kind string, content []byte) error {
	block := pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content})
	return os.WriteFile(filepath.Join(os.Args[1], name), block, 0o600)
}

// makeCertificates fills a directory with {ca,server,client}.{crt,key}, good for loopback.
func makeCertificates() error {
	var authority *x509.Certificate
	var authorityKey *ecdsa.PrivateKey
	for _, name := range []string{"ca", "server", "client"} {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return err
		}
		template := &x509.Certificate{
			Subject:               pkix.Name{CommonName: name},
			NotBefore:             time.Now().Add(-time.Hour),
			NotAfter:              time.Now().Add(24 * time.Hour),
			IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
			KeyUsage:              x509.KeyUsageDigitalSignature,
			BasicConstraintsValid: true,
		}
		if authority == nil {
			template.IsCA, template.KeyUsage = true, x509.KeyUsageCertSign
			authority, authorityKey = template, key
		}
		signed, signErr := x509.CreateCertificate(rand.Reader, template, authority, key.Public(), authorityKey)
		private, keyErr := x509.MarshalPKCS8PrivateKey(key)
		err = errors.Join(signErr, keyErr, writePEM(name+".crt", "CERTIFICATE", signed),
			writePEM(name+".key", "PRIVATE KEY", private))
		if err != nil {
			return err
		}
	}
	return nil
}
