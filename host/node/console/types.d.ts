// The parts of the HTTP API's bodies that the console reads. `openapi.json` has them all.

export interface Health {
  state: string;
  error: string | null;
  last_error: string | null;
  last_error_at: number | null;
  rows: number;
  bad_messages: number;
  last_bad_message: string | null;
  backlog: number | null;
}

export interface Fragment {
  id: string;
  processor: string;
  operators: string[];
  lanes: number;
  rows_in: number;
  rows_out: number;
  backlog: number;
  state_bytes: number;
}

export interface Query {
  name: string;
  entity: string;
  asked_by: string;
  state: string;
  engine: string;
  why: string | null;
  waiting_for: string | null;
  error: string | null;
  pr: number | null;
  results: number | null;
  late_rows: number | null;
  fragments: Fragment[];
  sink: (Health & { table: string; written: number }) | null;
}

export interface Column {
  name: string;
  type: string;
}

export interface Description extends Query {
  id: number;
  sql: string;
  columns: Column[];
  updating: boolean;
  order: { column: number; descending: boolean; nulls_first: boolean }[];
  events: string;
}

export interface Link {
  parent: string;
  child: string;
  rows: number | null;
  bytes: number | null;
}

export interface Tree {
  stream: string;
  owner: string;
  members: number;
  links: Link[];
  rows: number | null;
  row_bytes: number | null;
  error: string | null;
}

export interface Move {
  query: string;
  from: string;
  to: string;
  why: string;
  pause_ms: number;
  state_bytes: number;
  at: number;
  error: string | null;
}

export interface Status {
  entity: string;
  node: string;
  troubles: string[];
  clashes: string[];
  members: { name: string; up: boolean; administrator: boolean; engine: string | null }[];
  processors: { name: string; up: boolean; drained: boolean; load: number; backlog: number }[];
  coordinator: {
    clusters: { level: number; leader: string; members: string[] }[];
    complete: boolean;
  };
  catalog: { name: string; owner: string; columns: string[] }[];
  connectors: { table: string; connector: string; columns: string[]; source: Health | null }[];
  trees: Tree[];
  queries: Query[];
  moves: Move[];
}

export interface Diagnosis {
  query: Query;
  silent_for_seconds: number | null;
  verdict: string;
  cause: string;
  inputs: {
    stream: string;
    owner: string;
    rows_published: number | null;
    lag_rows: number | null;
    rows_matched: number | null;
    rows_late: number | null;
    watermark: string | null;
    quiet_for_seconds: number | null;
    closed: boolean;
  }[];
}

export interface Place {
  line: number;
  column: number;
  width: number;
  message: string;
}

export interface Outcome {
  text?: string;
  query?: Description;
  table?: Table;
}

export interface Table {
  columns: Column[];
  rows: Record<string, unknown>[];
  warnings: string[];
}

export interface Statement {
  entity: string;
  balances: { debtor: string; creditor: string; amount: unknown }[];
  accounts: Account[];
  own: Account | null;
  prices: { entity: string; cpu_second: unknown; megabyte: unknown; since: string }[];
  records: unknown;
  verified: boolean;
  problems: { problem: string; fix: string }[];
  warnings: string[];
}

export interface Account {
  provider: string;
  payer: string;
  execution_seconds: unknown;
  bytes_relayed: unknown;
  queries: { query: string }[];
  streams: { stream: string }[];
  amount: unknown;
}

/** Fills the page, and works until the signal says that the user has left it. */
export type Page = (root: HTMLElement, signal: AbortSignal, name: string) => void;
