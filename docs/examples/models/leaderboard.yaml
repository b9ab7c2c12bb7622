table: leaderboard
entities:
  Player:
    id: [playerId]
    attributes: {playerId: string, handle: string, season: string, rating: integer}
  Match:
    id: [playerId, playedAt]
    attributes: {playerId: string, playedAt: datetime, result: string}
patterns:
  profile: {entity: Player, given: [playerId]}
  recent_matches: {entity: Match, given: [playerId], order_by: playedAt, descending: true}
  top_of_season: {entity: Player, given: [season], order_by: rating, descending: true}
  player_by_handle: {entity: Player, given: [handle]}
