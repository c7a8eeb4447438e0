package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"
)

type Standing struct {
	Level int `json:"level"`
}

type MatchResult struct {
	Minis []struct {
		MiniID string   `json:"mini_id"`
		XP     int64    `json:"xp"`
		Before Standing `json:"before"`
		After  Standing `json:"after"`
	} `json:"minis"`
}

// showScreen makes one request, which is answered as soon as the match has been applied.
func showScreen(base, player string, match Match) error {
	query := url.Values{"ended_at": {match.EndedAt.Format(time.RFC3339Nano)}, "wait": {"10s"}}
	path := "/v1/players/" + url.PathEscape(player) + "/matches/" + url.PathEscape(match.MatchID)
	client := http.Client{Timeout: 15 * time.Second}
	request, err := http.NewRequest(http.MethodGet, base+path+"?"+query.Encode(), nil)
	if err != nil {
		return err
	}
	// This is xpledger's http.token. An instance on loopback with no token and no user needs none.
	if token := os.Getenv("GAME_TOKEN"); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	reply, err := client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	switch reply.StatusCode {
	case http.StatusOK:
	case http.StatusNotFound, http.StatusServiceUnavailable:
		// The match is safe in Kafka, so the player need not wait for it.
		fmt.Println("your XP is on its way")
		return nil
	default:
		return fmt.Errorf("xpledger answered %s", reply.Status)
	}
	var result MatchResult
	if err := json.NewDecoder(reply.Body).Decode(&result); err != nil {
		return err
	}
	for _, mini := range result.Minis {
		fmt.Printf("%q: +%d XP, level %d to %d\n", mini.MiniID, mini.XP, mini.Before.Level, mini.After.Level)
	}
	return nil
}
