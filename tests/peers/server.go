package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// A profile is one sample type's values, whatever protocol brought them.
type profile struct {
	Type     string            `json:"type"`        // "cpu/nanoseconds"
	Period   string            `json:"period_type"` // likewise
	Every    int64             `json:"period"`
	Start    int64             `json:"start"`
	Duration int64             `json:"duration"`
	Labels   map[string]string `json:"labels"` // of the series or resource
	Samples  []sample          `json:"samples"`
}

type sample struct {
	Stack  []string          `json:"stack"` // root first
	Labels map[string]string `json:"labels"`
	Value  int64             `json:"value"`
}

// An entry is one request in the journal. Only accepted ones have profiles.
type entry struct {
	Time     float64     `json:"time"`
	Status   int         `json:"status"`
	Error    string      `json:"error"`
	Path     string      `json:"path"`
	Headers  http.Header `json:"headers"`
	Profiles []profile   `json:"profiles"`
}

// Orders say how to misbehave. A test replaces their file at any time.
type orders struct {
	Status     int               `json:"status"`
	Message    string            `json:"message"`
	RetryAfter int               `json:"retry_after"`
	Location   string            `json:"location"`
	Stall      bool              `json:"stall"`
	HangUp     bool              `json:"hang_up"`
	DelayMS    int               `json:"delay_ms"` // between keeping a request and answering it
	MaxBytes   int               `json:"max_bytes"`
	Require    map[string]string `json:"require"` // headers
}

type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

// A server is what the Collector and the other backends share.
type server struct {
	directory    string // holds orders.json and journal.jsonl
	address      string
	certificates string
	mutual       bool
	lock         sync.Mutex
}

func serverFromFlags() *server {
	s := &server{}
	flag.StringVar(&s.directory, "directory", ".", "where the orders and the journal are")
	flag.StringVar(&s.address, "address", "127.0.0.1:0", "on loopback, or a socket's path")
	flag.StringVar(&s.certificates, "tls", "", "a directory made by `peers certificates`")
	flag.BoolVar(&s.mutual, "mutual", false, "demand a client certificate")
	flag.Parse()
	return s
}

func (s *server) orders() (o orders) {
	if text, err := os.ReadFile(filepath.Join(s.directory, "orders.json")); err == nil {
		if err := json.Unmarshal(text, &o); err != nil {
			log.Fatal(err)
		}
	}
	return o
}

func (s *server) record(e entry) {
	e.Time = float64(time.Now().UnixNano()) / 1e9
	s.lock.Lock()
	defer s.lock.Unlock()
	path := filepath.Join(s.directory, "journal.jsonl")
	journal, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err == nil {
		err = errors.Join(json.NewEncoder(journal).Encode(e), journal.Close())
	}
	if err != nil {
		log.Fatal(err)
	}
}

func (s *server) obey(ctx context.Context, o orders, headers http.Header) error {
	for name, value := range o.Require {
		if got := headers.Get(name); got != value {
			// Real servers have been seen to repeat the credential like this.
			return refusal{http.StatusUnauthorized, fmt.Sprintf("bad %s: %s", name, got)}
		}
	}
	if o.Stall {
		s.record(entry{Error: "stalling"})
		for s.orders().Stall && ctx.Err() == nil {
			time.Sleep(20 * time.Millisecond)
		}
		return refusal{http.StatusServiceUnavailable, "stalled"}
	}
	if o.Status != 0 {
		return refusal{o.Status, o.Message}
	}
	return nil
}

// handle journals a request, and gives the refusal that it has earned or was ordered, if any.
func (s *server) handle(ctx context.Context, o orders, e entry, decode func() ([]profile, error)) *refusal {
	err := s.obey(ctx, o, e.Headers)
	if err == nil {
		e.Profiles, err = decode()
	}
	if err == nil {
		e.Status = http.StatusOK
		s.record(e)
		time.Sleep(time.Duration(o.DelayMS) * time.Millisecond)
		return nil
	}
	r := refusal{http.StatusBadRequest, err.Error()}
	errors.As(err, &r)
	e.Status, e.Error, e.Profiles = r.status, r.message, nil
	s.record(e)
	return &r
}
