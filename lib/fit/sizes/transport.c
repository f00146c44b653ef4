/*
 * The primal-dual method, on a graph of the clusters alone. The arc from one cluster to another
 * costs what moving its cheapest row there would; a heap per arc keeps that row on top. One more
 * node, the sink, takes a quota from each cluster, which can vary between the bounds at no cost.
 */
#include "fit/sizes/transport.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/sort.h"

/* Per row. Far more than a solution takes; it bounds the work if ties lead in circles. */
enum { MOST_SEARCHES = 16 };

typedef struct {
    double cost;
    uint32_t from, to; /* places among the options; in Dijkstra's queue, `to` is a node */
} move;

typedef struct {
    move *items;
    uint32_t size, room;
} heap;

static void push(heap *moves, move added)
{
    if (moves->size == moves->room)
        moves->items = km_resize(moves->items, moves->room = 2 * moves->room + 2, sizeof added);
    size_t at = moves->size++;
    for (; at > 0 && added.cost < moves->items[(at - 1) / 2].cost; at = (at - 1) / 2)
        moves->items[at] = moves->items[(at - 1) / 2];
    moves->items[at] = added;
}

static move pop(heap *moves)
{
    move *items = moves->items, top = items[0], last = items[--moves->size];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < moves->size; at = child) {
        child += child + 1 < moves->size && items[child + 1].cost < items[child].cost;
        if (items[child].cost >= last.cost)
            break;
        items[at] = items[child];
    }
    items[at] = last;
    return top;
}

typedef struct {
    double cost; /* of the top move, or infinite */
    uint32_t to;
    heap moves;
} arc;

typedef struct {
    arc *arcs;
    uint32_t arc_count;
    double price, quota, excess;

    /* Of the last search. */
    double distance, cost; /* the latter of its path's last arc */
    uint32_t previous;
    uint32_t way; /* the arc from there, unless either is the sink */
} node;

typedef struct {
    km_transport *problem;
    node *nodes;
    uint32_t sink, indexed;
    uint32_t *places; /* of each cluster among the arcs of node `indexed`, if it is there */
    uint32_t *settled;
    heap queue;
    double negligible; /* weight */
    double margin;     /* the share of its two costs that is taken off a move's */
} graph;

static arc *arc_between(graph *net, uint32_t from, uint32_t to)
{
    node *own = &net->nodes[from];
    for (uint32_t i = 0; net->indexed != from && i < own->arc_count; i++)
        net->places[own->arcs[i].to] = i;
    net->indexed = from;
    if (net->places[to] >= own->arc_count || own->arcs[net->places[to]].to != to) {
        if ((own->arc_count & (own->arc_count - 1)) == 0)
            own->arcs = km_resize(own->arcs, 2 * (size_t)own->arc_count + 1, sizeof(arc));
        own->arcs[net->places[to] = own->arc_count++] = (arc){INFINITY, .to = to};
    }
    return &own->arcs[net->places[to]];
}

/* Brings the arcs up to date after an option has got its first flow, or lost its last. */
static void note_flow(graph *net, uint32_t from)
{
    const km_transport *problem = net->problem;
    uint32_t first = from - from % (uint32_t)KM_MAX(problem->depth, 1);
    for (uint32_t to = first; to < first + problem->depth; to++) {
        if (to == from || problem->costs[to] == INFINITY)
            continue;
        arc *way = arc_between(net, problem->options[from], problem->options[to]);
        double margin = net->margin * (problem->costs[to] + problem->costs[from]);
        if (problem->flows[from] > 0)
            push(&way->moves, (move){problem->costs[to] - problem->costs[from] - margin, from, to});
        else
            while (way->moves.size && problem->flows[way->moves.items->from] == 0)
                pop(&way->moves);
        way->cost = way->moves.size ? way->moves.items->cost : INFINITY;
    }
}

size_t km_transport_choice(const km_transport *problem, size_t row)
{
    size_t first = row * problem->depth, best = first;
    for (size_t at = first + 1; at < first + problem->depth; at++)
        best = problem->flows[at] > problem->flows[best] ? at : best;
    return best;
}

/* Of rows that are whole. */
static graph make_graph(km_transport *problem, double margin)
{
    uint32_t k = (uint32_t)problem->clusters;
    graph net = {problem,
                 km_alloc(k + 1, sizeof(node)),
                 .sink = k,
                 .indexed = k,
                 .places = km_alloc(k, sizeof(uint32_t)),
                 .settled = km_alloc(k + 1, sizeof(uint32_t)),
                 .margin = margin};
    uint32_t *labels = km_alloc(problem->rows, sizeof *labels);
    for (size_t i = 0; i < problem->rows; i++)
        labels[i] = problem->options[km_transport_choice(problem, i)];
    km_groups groups = km_group_by_label(labels, problem->rows, k);
    for (size_t i = 0; i < problem->rows; i++)
        note_flow(&net, (uint32_t)km_transport_choice(problem, groups.members[i]));
    for (uint32_t c = 0; c < k; c++)
        net.nodes[c].price = problem->prices[c];
    free(labels);
    km_groups_release(&groups);
    return net;
}

static void release_graph(graph *net, bool keep_prices)
{
    for (uint32_t c = 0; c < net->sink; c++) {
        if (keep_prices)
            net->problem->prices[c] = net->nodes[c].price - net->nodes[net->sink].price;
        for (uint32_t i = 0; i < net->nodes[c].arc_count; i++)
            free(net->nodes[c].arcs[i].moves.items);
        free(net->nodes[c].arcs);
    }
    free(net->nodes);
    free(net->places);
    free(net->settled);
    free(net->queue.items);
}

static inline void reach(graph *net, uint32_t from, uint32_t to, double cost, uint32_t way)
{
    node *start = &net->nodes[from], *end = &net->nodes[to];
    double distance = start->distance + KM_MAX(cost + (end->price - start->price), 0);
    if (distance >= end->distance)
        return;
    end->distance = distance;
    end->previous = from;
    end->way = way;
    end->cost = cost;
    push(&net->queue, (move){distance, .to = to});
}

/*
 * Dijkstra's search from all nodes with an excess to all that lack weight. Raises prices so that
 * its paths cost nothing. Returns how many nodes it settled, up to the last that lacks weight.
 */
static size_t find_paths(graph *net)
{
    node *nodes = net->nodes;
    size_t count = 0, lacking = 0;
    double toll = net->problem->any_load ? -INFINITY : 0; /* which no price outweighs */
    net->queue.size = 0;
    for (uint32_t c = 0; c <= net->sink; c++) {
        nodes[c].distance = nodes[c].excess > net->negligible ? 0 : INFINITY;
        nodes[c].previous = c;
        lacking += nodes[c].excess < -net->negligible;
        if (nodes[c].distance == 0)
            push(&net->queue, (move){.to = c});
    }
    while (net->queue.size > 0 && lacking > 0) {
        move next = pop(&net->queue);
        const node *own = &nodes[next.to];
        if (next.cost > own->distance)
            continue;
        net->settled[count++] = next.to;
        lacking -= own->excess < -net->negligible;
        for (uint32_t c = 0; next.to == net->sink && c < net->sink; c++)
            if (nodes[c].quota > net->problem->least + net->negligible)
                reach(net, net->sink, c, toll, 0);
        if (next.to != net->sink && own->quota < net->problem->most - net->negligible)
            reach(net, next.to, net->sink, toll, 0);
        for (uint32_t way = 0; way < own->arc_count; way++)
            reach(net, next.to, own->arcs[way].to, own->arcs[way].cost, way);
    }
    while (count > 0 && nodes[net->settled[count - 1]].excess >= -net->negligible)
        count--;
    for (size_t i = 0; i < count; i++)
        nodes[net->settled[i]].price +=
            nodes[net->settled[count - 1]].distance - nodes[net->settled[i]].distance;
    return count;
}

static void shift(km_transport *problem, size_t from, size_t to, double weight)
{
    problem->flows[from] -= weight;
    problem->flows[to] += weight;
    problem->loads[problem->options[from]] -= weight;
    problem->loads[problem->options[to]] += weight;
}

/* Takes what a node lacks from the one before it on its path, as far as that costs nothing. */
static void pull(graph *net, node *own)
{
    km_transport *problem = net->problem;
    node *before = &net->nodes[own->previous], *sink = &net->nodes[net->sink];
    double weight = -own->excess;
    if (own == sink) {
        weight = fmin(weight, problem->most - before->quota);
        before->quota += weight;
    } else if (before == sink) {
        weight = fmin(weight, own->quota - problem->least);
        own->quota -= weight;
    } else {
        const arc *way = &before->arcs[own->way];
        if (way->cost != own->cost)
            return; /* Its row has just gone elsewhere. */
        move step = *way->moves.items;
        bool first = problem->flows[step.to] == 0;
        if (weight >= problem->flows[step.from] - net->negligible)
            weight = problem->flows[step.from];
        shift(problem, step.from, step.to, weight);
        if (first)
            note_flow(net, step.to);
        if (problem->flows[step.from] == 0)
            note_flow(net, step.from);
    }
    own->excess += weight;
    before->excess -= weight;
}

double km_transport_level(km_transport *problem)
{
    size_t k = problem->clusters;
    km_keyed *order = km_alloc(k, sizeof *order);
    for (size_t c = 0; c < k; c++)
        order[c] = (km_keyed){-problem->prices[c], c};
    km_sort_by_key(order, k);
    double spare = problem->total - (double)k * problem->least;
    double full = spare > 0 ? spare / (problem->most - problem->least) : 0;
    double shift = order[(size_t)fmin(full, (double)k - 1)].key, excess = 0, off = 0;
    for (size_t c = 0; c < k; c++) {
        double load = problem->loads[c];
        problem->prices[c] += shift;
        excess += load - km_transport_quota(problem, problem->prices[c], load);
        off += fabs(load - km_transport_quota(problem, problem->prices[c], load));
    }
    free(order);
    return (off + fabs(excess)) / (2 * problem->total);
}

double km_transport_place(km_transport *problem)
{
    memcpy(problem->loads, problem->fixed, problem->clusters * sizeof(double));
    for (size_t i = 0; i < problem->rows; i++) {
        size_t best = i * problem->depth;
        double lowest = INFINITY;
        for (size_t at = best; at < (i + 1) * problem->depth; at++) {
            double cost = problem->costs[at] + problem->prices[problem->options[at]];
            best = cost < lowest ? at : best;
            lowest = KM_MIN(cost, lowest);
            problem->flows[at] = 0;
        }
        problem->flows[best] = problem->weights[i];
        problem->loads[problem->options[best]] += problem->weights[i];
    }
    return km_transport_level(problem);
}

bool km_transport_solve(km_transport *problem, double tolerance)
{
    if (km_transport_place(problem) <= tolerance)
        return true;
    graph net = make_graph(problem, 0);
    double total = problem->total;
    for (uint32_t c = 0; c < net.sink; c++) {
        node *own = &net.nodes[c];
        own->quota = km_transport_quota(problem, own->price, problem->loads[c]);
        own->excess = problem->loads[c] - own->quota;
        net.nodes[net.sink].excess -= own->excess;
    }
    net.negligible = 1e-12 * total / net.sink;
    /* One search serves all nodes, the farthest first, so that each passes on what it then lacks.
     */
    bool solved = false;
    for (size_t searches = 0, settled = 1; settled > 0 && searches < MOST_SEARCHES * problem->rows;
         searches++) {
        double lacking = 0;
        for (uint32_t c = 0; c <= net.sink; c++)
            lacking -= KM_MIN(net.nodes[c].excess, 0);
        if ((solved = lacking <= (tolerance + 2e-12) * total))
            break;
        settled = find_paths(&net);
        for (size_t i = settled; i-- > 0;)
            if (net.nodes[net.settled[i]].excess < -net.negligible &&
                net.nodes[net.settled[i]].previous != net.settled[i])
                pull(&net, &net.nodes[net.settled[i]]);
    }
    release_graph(&net, true);
    return solved;
}

void km_transport_round(km_transport *problem)
{
    double *exact = km_copy(problem->loads, problem->clusters, sizeof *exact);
    for (size_t first = 0; first < problem->rows * problem->depth; first += problem->depth) {
        size_t best = first, end = first + problem->depth;
        double highest = -INFINITY;
        for (size_t at = first; at < end; at++) {
            uint32_t c = problem->options[at];
            double claim = problem->flows[at] + (exact[c] - problem->loads[c]);
            if (problem->flows[at] > 0 && claim > highest) {
                highest = claim;
                best = at;
            }
        }
        for (size_t at = first; at < end; at++)
            if (at != best && problem->flows[at] > 0)
                shift(problem, at, best, problem->flows[at]);
    }
    free(exact);
}

/* Bellman and Ford's algorithm, in which `previous` is the last round that raised a price. */
bool km_transport_separate(km_transport *problem, double share, double least)
{
    graph net = make_graph(problem, share);
    bool raised = true;
    for (uint32_t round = 1; raised && round <= problem->clusters + 1; round++) {
        raised = false;
        for (const node *own = net.nodes; own < net.nodes + net.sink; own++)
            for (uint32_t i = 0; own->previous + 1 >= round && i < own->arc_count; i++) {
                node *other = &net.nodes[own->arcs[i].to];
                double needed = own->price - own->arcs[i].cost + least;
                if (other->price < needed) {
                    other->price = needed;
                    other->previous = round;
                    raised = true;
                }
            }
    }
    release_graph(&net, !raised);
    return !raised;
}
