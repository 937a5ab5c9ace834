package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"path/filepath"
	"strconv"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// rawCodec lets the real gRPC server do the framing for a service that has no generated code here.
type rawCodec struct{}

func (rawCodec) Name() string                  { return "proto" }
func (rawCodec) Marshal(v any) ([]byte, error) { return *v.(*[]byte), nil }
func (rawCodec) Unmarshal(data []byte, v any) error {
	*v.(*[]byte) = append([]byte{}, data...)
	return nil
}

func (s *server) serveStream(_ any, stream grpc.ServerStream) error {
	var message []byte
	if err := stream.RecvMsg(&message); err != nil {
		return err
	}
	o, e := s.orders(), entry{Headers: http.Header{}}
	e.Path, _ = grpc.MethodFromServerStream(stream)
	sent, _ := metadata.FromIncomingContext(stream.Context())
	for name, values := range sent {
		e.Headers[http.CanonicalHeaderKey(name)] = values
	}
	decode := func() ([]profile, error) { return readParca(e.Path, message) }
	if err := grpcError(s.handle(stream.Context(), o, e, decode), o); err != nil {
		return err
	}
	return stream.SendMsg(&[]byte{})
}

func decodeRequest(r *http.Request, body []byte, o orders) ([]profile, error) {
	switch {
	case o.MaxBytes != 0 && len(body) > o.MaxBytes:
		return nil, refusal{http.StatusRequestEntityTooLarge, "too large"}
	case strings.HasSuffix(r.URL.Path, "/push.v1.PusherService/Push"):
		return readPyroscope(r.Header, body)
	case r.URL.Path == "/api/v2/profile" && r.Header.Get("DD-API-KEY") == "":
		return nil, refusal{http.StatusForbidden, "no API key"}
	case r.URL.Path == "/api/v2/profile", r.URL.Path == "/profiling/v1/input":
		return readDatadog(r.Header, body)
	}
	return nil, refusal{http.StatusNotFound, "no such route"}
}

func (s *server) serveRequest(w http.ResponseWriter, r *http.Request) {
	o := s.orders()
	body, err := io.ReadAll(r.Body)
	if err != nil || o.HangUp {
		s.record(entry{Error: "hung up"})
		panic(http.ErrAbortHandler)
	}
	decode := func() ([]profile, error) { return decodeRequest(r, body, o) }
	refused := s.handle(r.Context(), o, entry{Path: r.URL.RequestURI(), Headers: r.Header}, decode)
	if refused == nil {
		return
	}
	if o.RetryAfter != 0 {
		w.Header().Set("Retry-After", strconv.Itoa(o.RetryAfter))
	}
	if o.Location != "" {
		w.Header().Set("Location", o.Location)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(refused.status)
	_ = json.NewEncoder(w).Encode(map[string]string{"code": "refused", "message": refused.message})
}

// listen prints the address, and serves HTTP/1 and HTTP/2 on it.
func (s *server) listen(handler http.HandlerFunc) error {
	network := "tcp"
	if filepath.IsAbs(s.address) {
		network = "unix"
	}
	listener, err := net.Listen(network, s.address)
	if err != nil {
		return err
	}
	fmt.Println(listener.Addr())
	web := &http.Server{Handler: handler, Protocols: &http.Protocols{}}
	web.Protocols.SetHTTP1(true)
	web.Protocols.SetHTTP2(true)
	web.Protocols.SetUnencryptedHTTP2(true)
	if s.certificates == "" {
		return web.Serve(listener)
	}
	stem := filepath.Join(s.certificates, "server")
	return web.ServeTLS(listener, stem+".crt", stem+".key")
}

// serveBackend stands in for Pyroscope, Parca and Datadog at once.
func serveBackend() error {
	s := serverFromFlags()
	calls := grpc.NewServer(grpc.UnknownServiceHandler(s.serveStream), grpc.ForceServerCodec(rawCodec{}))
	return s.listen(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Content-Type") == "application/grpc" {
			calls.ServeHTTP(w, r)
		} else {
			s.serveRequest(w, r)
		}
	})
}

func tunnel(w http.ResponseWriter, target string) {
	upstream, err := net.Dial("tcp", target)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer upstream.Close()
	downstream, pending, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer downstream.Close()
	fmt.Fprint(downstream, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(upstream, pending); upstream.Close() }()
	_, _ = io.Copy(downstream, upstream)
}

// serveProxy is an HTTP proxy to which every host name means loopback.
func serveProxy() error {
	s := serverFromFlags()
	return s.listen(func(w http.ResponseWriter, r *http.Request) {
		s.record(entry{Status: http.StatusOK, Path: r.Method + " " + r.Host, Headers: r.Header})
		target := net.JoinHostPort("127.0.0.1", r.URL.Port())
		if r.Method == http.MethodConnect {
			tunnel(w, target)
			return
		}
		rewrite := func(request *httputil.ProxyRequest) { request.Out.URL.Host = target }
		(&httputil.ReverseProxy{Rewrite: rewrite, Transport: &http.Transport{}}).ServeHTTP(w, r)
	})
}
