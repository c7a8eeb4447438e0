package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

type Award struct {
	PlayerID string `json:"player_id"`
	MiniID   string `json:"mini_id"`
	XP       int    `json:"xp"`
}

type Match struct {
	MatchID string    `json:"match_id"`
	EndedAt time.Time `json:"ended_at"`
	Awards  []Award   `json:"awards"`
	Build   string    `json:"build"`
}

// report returns once Kafka has the match. A real server keeps one client for all of its matches.
func report(ctx context.Context, brokers, topic string, awards ...Award) (Match, error) {
	// The id and the time are chosen once. A retry that keeps both can never count twice.
	id := make([]byte, 16)
	if _, err := rand.Read(id); err != nil {
		return Match{}, err
	}
	match := Match{MatchID: fmt.Sprintf("%x", id), EndedAt: time.Now(), Awards: awards, Build: "1.4.2"}
	value, err := json.Marshal(match)
	if err != nil {
		return match, err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(brokers, ",")...), kgo.RecordDeliveryTimeout(30*time.Second))
	if err != nil {
		return match, err
	}
	defer client.Close()
	return match, client.ProduceSync(ctx, &kgo.Record{Topic: topic, Value: value}).FirstErr()
}
