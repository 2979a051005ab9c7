// The JSON that heapwright prints, as far as the page reads it, and the part of d3-hierarchy that it uses.

interface Amount { objects: number; bytes: number }
interface Root { kind: string; name: string }
interface Target {
  runtime: string; version?: string; program: string; pid: number; state: string; signal?: number; time?: number;
  pause_ms: number; complete: boolean; notes: string[];
}

interface Step { name: string; repeat: number; address?: string; via?: string; clique?: string[] }
interface Finding { kind: string; bytes: number; estimated: boolean; holder?: string; summary: string; remedy: string; path: Step[] }
interface Holder extends Amount {
  address: string; name: string; container?: string; root?: Root; heads: number; entries?: number;
  field?: number; retained: number; children: Holder[];
}
interface CensusRow extends Amount { name: string; package?: string; source?: string; label?: string; guessed_bytes?: number }
interface ObjectRow {
  address: string; name?: string; kind?: string; source?: string; bytes: number; retained: number; fields: number;
  referrers: number; dominated: number; dominator?: string; root?: Root; field?: string; preview?: string;
}
interface ObjectList { count: number; offset: number; rows: ObjectRow[] }
type Relation = "fields" | "referrers" | "dominated";

interface Wanted { kind: string; name: string; address?: string; held_by?: number }
interface Thread { id: number; label: string; state: string; address?: string; waits_for: Wanted[] }
interface Local { name?: string; type?: string; location?: string; value?: string; preview?: string; note?: string }
interface Frame {
  level: number; count: number; name?: string; file?: string; line?: number; native?: boolean; uncertain?: boolean;
  remark?: string; clique?: string[]; frames?: Frame[]; locals?: Local[];
}
interface ThreadGroup {
  count: number; state: string; doing: string; internal: boolean; deadlocked: boolean; stack_bytes: number;
  retained?: number; threads: Thread[]; frames: Frame[]; omitted_frames: number; broken?: string;
}
interface Deadlock { kind: string; count: number; behind: number; threads: Thread[] }
interface Change extends Amount { name: string; old: Amount; new: Amount; holder?: string }

interface Answers {
  version: { version: string };
  overview: {
    target: Target; total?: Amount; guessed?: Amount; resident: number; settings: { name: string; value: string }[];
    collections: number[]; findings?: Finding[]; omitted_findings?: number; threads: { total: number; deadlocks?: number };
  };
  memory: { resident: number; measured: boolean; rows: { name: string; bytes: number; meaning?: string }[]; explanations: string[] };
  retained: { total: Amount; retained: number; rows: Holder[]; omitted_rows: number };
  census: { total: Amount; rows: CensusRow[]; omitted_rows: number };
  threads: {
    total: number; matched: number; groups: ThreadGroup[]; omitted_groups: number; deadlocks: Deadlock[];
    stalls: { confirmed: boolean; thread: Thread; summary: string; remedy: string }[];
  };
  diff: { target: Target; total: Change; rows: Change[]; holders: Change[]; omitted_rows: number; omitted_holders: number };
  paths: { matches: Amount; paths: (Amount & { steps: Step[] })[]; omitted_paths: number };
  matches: ObjectList; fields: ObjectList; referrers: ObjectList; dominated: ObjectList;
  sql: { target: Target; columns: string[]; rows: (string | number | null)[][]; truncated: boolean };
  value: { values: { text: string; elided: boolean }[] };
  raw: { objects: { fields: unknown }[] };
}

type Content = Node | string | false | 0 | null | undefined | Content[];
type Settings = Record<string, string | undefined>;
interface View {
  title: string;
  /** Views without a tab of their own light up another's. */
  tab?: string;
  isOffered?: () => boolean;
  render(parameters: URLSearchParams): Promise<Content>;
}

declare namespace d3 {
  interface Node<T> {
    data: T; depth: number; value: number; parent: Node<T> | null; children?: Node<T>[];
    x0: number; x1: number; y0: number; y1: number;
    sum(value: (datum: T) => number): this;
    descendants(): Node<T>[];
  }
  interface Layout {
    <T>(root: Node<T>): Node<T>;
    size(size: [number, number]): this;
  }
  interface Treemap extends Layout {
    paddingInner(pixels: number): this;
    paddingOuter(pixels: number): this;
    paddingTop(pixels: number): this;
    round(round: boolean): this;
  }
  function hierarchy<T>(root: T, children: (datum: T) => T[]): Node<T>;
  function treemap(): Treemap;
  function partition(): Layout;
}
